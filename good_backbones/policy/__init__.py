"""What `goodb fit` tries, how it combines the results, and when it adapts. None of it knows a data set by name."""
