includes: [parts/real-shifts.yaml]
title: Real shifts
description: >
  Three backbones with their presets, before and after adaptation to the unlabelled target. OOD validation chooses the
  epochs and ranks the methods, and each adapted row is tested against its unadapted one.
runs: 5
baseline: none
settings: {select: ood_val}
backbones: [DGAT, GraphSAGE, GCN]
adaptations: [none, SelfTraining, InfoMax]
