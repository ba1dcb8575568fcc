"""The trainer, and runs that are stored as they go."""
