"""An example plugin. Each module also works alone, as `--plugin FILE.py`."""
