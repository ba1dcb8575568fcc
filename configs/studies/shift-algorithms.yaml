includes: [parts/three-splits.yaml]
title: Backbones under OOD algorithms
description: >
  The question of DGAT's Figure 3, on small graphs. Each algorithm tries three values of its strength, and ERM three
  learning rates. Under Mixup every backbone has a linear head, as in the paper.
baseline: DGAT
backbones: [GCN-, APPNP, DGAT]
algorithms:
  - {algorithm: ERM, search: {lr: [0.003, 0.01, 0.03]}}
  - {algorithm: IRM, search: {ood_param: [0.1, 1, 10]}}
  - {algorithm: VREx, search: {ood_param: [1, 10, 100]}}
  - {algorithm: GroupDRO, search: {ood_param: [0.01, 0.1, 1]}}
  - {algorithm: Mixup, search: {ood_param: [0.4, 1, 2]}}
overrides:
  - {when: {algorithm: Mixup, backbone: [APPNP, DGAT]}, model.linear_head: true}
  - {when: {algorithm: Mixup, backbone: GCN-}, backbone: GCN}
