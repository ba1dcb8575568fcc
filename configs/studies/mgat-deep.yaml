includes: [parts/stop-on-accuracy.yaml]
title: MGAT-Deep against depth, with and without its regularizer
runs: 5
baseline: MGAT-Deep without the regularizer
datasets: [Cora]
backbones:
  - MGAT-Deep
  - {label: MGAT-Deep without the regularizer, backbone: MGAT-Deep, regularizer: {Mahalanobis: false}}
  - GAT
options:
  model_layer: [2, 8, 32]
exclude:
  - {backbone: GAT, model_layer: 32}
