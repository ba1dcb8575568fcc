includes: [parts/real-shifts.yaml]
title: GCN under the settings of Bazhenov et al.
description: >
  A check of the structural splits: their ERM baseline, beside their figures.
runs: 5
exclude:
  - dataset: [PubMed year, ACMv9 to Citationv1, ACMv9 to DBLPv7, Citationv1 to ACMv9, Citationv1 to DBLPv7, DBLPv7 to ACMv9,
              DBLPv7 to Citationv1]
backbones: [GCN]
settings:
  model: {model_layer: 3, dim_hidden: 256, dropout_rate: 0.2, activation: gelu}
  train: {lr: 0.0003, weight_decay: 1.0e-5, max_epoch: 200, select_by: loss}
published:
  - {source: &source Bazhenov et al. 2023, dataset: CoraML popularity, ood_test: 82.42}
  - {source: *source, dataset: CoraML locality, ood_test: 72.13}
  - {source: *source, dataset: CoraML density, ood_test: 77.33}
  - {source: *source, dataset: CiteSeer popularity, ood_test: 72.42}
  - {source: *source, dataset: CiteSeer locality, ood_test: 57.03}
  - {source: *source, dataset: CiteSeer density, ood_test: 67.57}
  - {source: *source, dataset: PubMed popularity, ood_test: 84.04}
  - {source: *source, dataset: PubMed locality, ood_test: 81.80}
  - {source: *source, dataset: PubMed density, ood_test: 85.29}
  - {source: *source, dataset: Computers popularity, ood_test: 83.18}
  - {source: *source, dataset: Computers locality, ood_test: 72.62}
  - {source: *source, dataset: Computers density, ood_test: 85.73}
  - {source: *source, dataset: Photo popularity, ood_test: 87.63}
  - {source: *source, dataset: Photo locality, ood_test: 64.73}
  - {source: *source, dataset: Photo density, ood_test: 91.25}
  - {source: *source, dataset: CoauthorCS popularity, ood_test: 90.67}
  - {source: *source, dataset: CoauthorCS locality, ood_test: 91.22}
  - {source: *source, dataset: CoauthorCS density, ood_test: 89.71}
