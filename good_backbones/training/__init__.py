"""The trainer, evaluation, checkpoints and logs."""
