title: The presets of SpuriousSBM
description: Six settings for each algorithm, on the first draw of the graph.
runs: 2
settings: {select: ood_val}
algorithms:
  - {algorithm: ERM, search: {lr: [0.003, 0.01, 0.03], weight_decay: [0, 0.005]}}
  - {algorithm: IRM, search: &penalty {ood_param: [30, 100, 1000], ood.warmup: [0.1, 0.25]}}
  - {algorithm: VREx, search: *penalty}
