"""Run folders, checkpoints, results and TensorBoard logs."""
