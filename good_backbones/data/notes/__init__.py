"""Checks of the data, whose findings a reader of any score should know."""
