title: IRM and VREx against ERM on a synthetic shift
description: DGAT on three draws of SpuriousSBM. IRM, VREx and the tuned ERM have the winners of spurious-sbm-tuning.
runs: 3
baseline: tuned ERM
settings: {select: ood_val}
algorithms: [ERM, {label: tuned ERM, algorithm: ERM, lr: 0.03}, IRM, VREx]
options:
  split_seed: [0, 1, 2]
