"""From a predictor to its outputs, and from those to scores with labels or estimates without."""
