title: The settings of MGAT-Deep
description: One search on Cora at 8 layers gives the settings for every depth and data set.
runs: 2
settings: {model_layer: 8}
datasets: [Cora]
backbones: [MGAT-Deep]
tuning:
  search:
    lr: [0.02, 0.04]
    regularizer.Mahalanobis.bound: [0.3, 0.6]
