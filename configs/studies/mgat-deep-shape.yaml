title: The α and γ of MGAT-Deep
description: On Cora, at two depths. The pair with the best mean validation score serves every depth and data set.
runs: 2
datasets: [Cora]
backbones: [MGAT-Deep]
options:
  model_layer: [2, 8]
  model.alpha: [0.1, 0.2]
  model.gamma: [0, 0.5]
