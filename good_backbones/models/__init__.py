"""Finished models: `fit` makes the best one, and `load` opens any for `predict` and `diagnose`."""
