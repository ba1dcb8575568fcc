"""Data whose rows are whole graphs: molecules, tables of many graphs, and the layouts of PyG, OGB and TU."""
