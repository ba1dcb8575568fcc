title: TwitchE with symmetric edges
description: Each backbone has its preset, which was tuned on the directed edges.
runs: 5
baseline: DGAT
settings: {patience: 50}
datasets:
  - {label: TwitchE symmetric, dataset: TwitchE, dataset.symmetric: true}
backbones: [GCN-, SGC, APPNP, GAT, GraphSAGE, GPRGNN, DGAT]
