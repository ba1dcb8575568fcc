title: DGAT on three draws of EERMCora and EERMPhoto
description: Beside GCN- and the paper's runner-up on EERMCora. Each backbone has its preset.
runs: 5
baseline: DGAT
settings: {patience: 50}
datasets: [EERMCora, EERMPhoto]
backbones: [GCN-, GraphSAGE, DGAT]
options:
  split_seed: [0, 1, 2]
