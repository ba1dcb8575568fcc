"""The types that backbones, algorithms, regularizers and data sets share."""
