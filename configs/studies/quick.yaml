title: Backbones and algorithms on a synthetic shift
description: >
  An example that needs no download. SpuriousSBM is synthetic, so these scores show how a study works and say nothing
  about real graphs.
runs: 5
baseline: ERM
settings:
  select: ood_val
  max_epoch: 60
  energies: true
datasets:
  - {label: SpuriousSBM, dataset: SpuriousSBM, dataset.nodes: 1500}
backbones: [GCN, DGAT]
algorithms:
  - ERM
  - {algorithm: VREx, search: {ood_param: [1, 10, 100]}}
tuning:
  trials: 3
  runs: 2
  search:
    lr: [0.003, 0.01, 0.03]
    model.gamma: [0.2, 0.5]
