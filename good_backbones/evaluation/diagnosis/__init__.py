"""Judge a model on a graph without labels: what moved, and how accurate it is likely to be."""
