"""Studies: many runs from one description, and the report on them. Used through the commands; nothing is public."""
