"""`goodb bench`: speed and memory beside plain PyG."""
