includes: [arnetminer.yaml]
title: A2GNN on ArnetMiner, by macro F1
description: >
  With balanced classes and a lower weight on the MMD, the best of nine settings on the OOD validation graph of ACMv9 to
  Citationv1. PyGDA's settings, which are the defaults, do badly on the smallest class.
settings: {metric: macro_f1, train.class_weight: balanced}
adaptations:
  - none
  - {label: A2GNN, adaptation: A2GNN, adapt.A2GNN.weight: 3, adapt.A2GNN.draws: 1}
published:
  - {source: &source EviGDA (preprint 2026), dataset: ACMv9 to Citationv1, adaptation: A2GNN, ood_test: 78.96}
  - {source: *source, dataset: ACMv9 to DBLPv7, adaptation: A2GNN, ood_test: 72.66}
  - {source: *source, dataset: Citationv1 to ACMv9, adaptation: A2GNN, ood_test: 75.17}
  - {source: *source, dataset: Citationv1 to DBLPv7, adaptation: A2GNN, ood_test: 74.7}
  - {source: *source, dataset: DBLPv7 to ACMv9, adaptation: A2GNN, ood_test: 73.96}
  - {source: *source, dataset: DBLPv7 to Citationv1, adaptation: A2GNN, ood_test: 78.11}
