title: Adaptations on ArnetMiner
description: >
  DGAT with its preset, before and after each adaptation. That preset has no norm, which Tent needs.
runs: 3
baseline: none
datasets:
  - {label: ACMv9 to Citationv1, dataset: ArnetMiner, dataset.source: ACMv9, dataset.target: Citationv1}
  - {label: ACMv9 to DBLPv7, dataset: ArnetMiner, dataset.source: ACMv9, dataset.target: DBLPv7}
  - {label: Citationv1 to ACMv9, dataset: ArnetMiner, dataset.source: Citationv1, dataset.target: ACMv9}
  - {label: Citationv1 to DBLPv7, dataset: ArnetMiner, dataset.source: Citationv1, dataset.target: DBLPv7}
  - {label: DBLPv7 to ACMv9, dataset: ArnetMiner, dataset.source: DBLPv7, dataset.target: ACMv9}
  - {label: DBLPv7 to Citationv1, dataset: ArnetMiner, dataset.source: DBLPv7, dataset.target: Citationv1}
backbones: [DGAT]
adaptations: [none, InfoMax, SelfTraining, PriorShift, T3A, LAME]
