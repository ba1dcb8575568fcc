title: MGAT-Deep with 16 layers and GCNII's longer training
runs: 2
settings: {model_layer: 16, lr: 0.01, max_epoch: 1000, patience: 200}
datasets: [Cora]
backbones: [MGAT-Deep]
options:
  model.alpha: [0.1, 0.2]
  model.gamma: [0, 0.8]
