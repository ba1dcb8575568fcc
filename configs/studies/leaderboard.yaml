includes: [parts/real-shifts.yaml]
title: Leaderboard on the real shifts
description: >
  One protocol: at most 200 epochs, stopped and chosen by the loss on ID validation, so no OOD label is used. Each network
  tries two weight decays and keeps its other defaults. Algorithms, regularizers and adaptations work on DGAT, with their
  default strengths. A2GNN trains a network of its own.
runs: 5
baseline: DGAT
settings: {select: id_val, max_epoch: 200, patience: 30, train.select_by: loss, train.test_curves: false}
tuning:
  runs: 1
  search: {weight_decay: [0, 0.0005]}
methods:
  - MLP
  - GCN
  - GCN-
  - GAT
  - GraphSAGE
  - SGC
  - GPRGNN
  - GCNII
  - MGAT
  - CaNet
  - SGFormer
  - DGAT
  - DGAT-Official
  - {label: APPNP, backbone: DGAT-NoAttention}
  - DGAT-Coupled
  - DGAT-LinearHead
  - {label: IRM, backbone: DGAT, algorithm: IRM}
  - {label: VREx, backbone: DGAT, algorithm: VREx}
  - {label: GroupDRO, backbone: DGAT, algorithm: GroupDRO}
  - {label: Coral, backbone: DGAT, algorithm: Coral}
  - {label: DANN, backbone: DGAT, algorithm: DANN}
  - {label: Mixup, backbone: DGAT, algorithm: Mixup}
  - {label: EERM, backbone: DGAT, algorithm: EERM}
  - {label: SRGNN, backbone: DGAT, algorithm: SRGNN}
  - {label: CIA, backbone: DGAT, algorithm: CIA}
  - {label: CIA-LRA, backbone: DGAT, algorithm: CIA-LRA}
  - {label: SWAD, backbone: DGAT, regularizer: SWAD}
  - {label: Consistency, backbone: DGAT, regularizer: Consistency}
  - {label: PriorShift, backbone: DGAT, adaptation: PriorShift}
  - {label: Tent, backbone: DGAT, adaptation: Tent}
  - {label: T3A, backbone: DGAT, adaptation: T3A}
  - {label: LAME, backbone: DGAT, adaptation: LAME}
  - {label: GTrans, backbone: DGAT, adaptation: GTrans}
  - {label: Matcha, backbone: DGAT, adaptation: Matcha}
  - {label: SelfTraining, backbone: DGAT, adaptation: SelfTraining}
  - {label: InfoMax, backbone: DGAT, adaptation: InfoMax, adapt.InfoMax.weight: 0.5, adapt.InfoMax.balance: 1}
  - {label: A2GNN, backbone: DGAT, adaptation: A2GNN}
overrides:
  # DGAT's defaults, in place of its preset on ArnetMiner, which had a larger budget.
  - when: {backbone: DGAT}
    model: {norm: BatchNorm, input_dropout: 0, model_layer: 2, beta: 0.2, gamma: 0.5}
