"""Open a finished model, predict with it, and judge it on a new graph."""
