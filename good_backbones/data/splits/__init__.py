"""Recipes that divide a graph's nodes into training, validation and test sets."""
