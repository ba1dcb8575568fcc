title: DGAT on several draws of EERMCora and EERMPhoto
description: >
  Beside GCN- and the paper's runner-up on EERMCora. Each backbone has its preset. EERMPhoto has the first three draws in
  which no class holds two thirds of the nodes, and for DGAT the default draw, in which one holds 98%.
runs: 5
baseline: DGAT
settings: {patience: 50}
datasets: [EERMCora, EERMPhoto]
backbones: [GCN-, GraphSAGE, DGAT]
options:
  split_seed: [0, 1, 2, 3, 5, 9]
exclude:
  - {dataset: EERMCora, split_seed: [3, 5, 9]}
  - {dataset: EERMPhoto, split_seed: [1, 2]}
  - {dataset: EERMPhoto, split_seed: 0, backbone: [GCN-, GraphSAGE]}
