title: IRM and VREx against ERM on a synthetic shift
description: >
  DGAT on three draws of SpuriousSBM, with the shipped presets. "ERM, tuned" has the winner of spurious-sbm-tuning.
runs: 3
baseline: ERM
settings: {select: ood_val}
algorithms: [ERM, IRM, VREx]
options:
  split_seed: [0, 1, 2]
