"""Arrays, pickles and downloads, read without running any code. `own` has the tables."""
