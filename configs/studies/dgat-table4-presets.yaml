title: "DGAT, Table 4, with the shipped presets"
description: >
  No search: each cell has the settings of a plain goodb-run, and stops early.
runs: 5
baseline: DGAT
settings: {patience: 50}
datasets:
  - TwitchE
  - EERMCora
  - {label: EERMPhoto, dataset: EERMPhoto, split_seed: 3}  # in draws 0 to 2, one class has 98% of the nodes
  - Elliptic
  - EERMArxiv
backbones: [GCN-, SGC, APPNP, GAT, GraphSAGE, GPRGNN, DGAT]
algorithms: [ERM, EERM]
published:
  - source: &source Guo et al. 2024, Table 4
    dataset: EERMPhoto
    algorithm: ERM
    ood_test: {GCN-: 93.79 ± 0.97, SGC: 93.83 ± 2.30, APPNP: 94.44 ± 0.29, GAT: 96.30 ± 0.79,
               GraphSAGE: 95.09 ± 0.60, GPRGNN: 91.87 ± 0.65, DGAT: 96.56 ± 0.85}
  - source: *source
    dataset: EERMCora
    algorithm: ERM
    ood_test: {GCN-: 91.59 ± 1.44, SGC: 92.17 ± 2.38, APPNP: 95.16 ± 1.06, GAT: 94.81 ± 1.28,
               GraphSAGE: 99.67 ± 0.14, GPRGNN: 93.00 ± 2.17, DGAT: 99.68 ± 0.06}
  - source: *source
    dataset: Elliptic
    algorithm: ERM
    ood_test: {GCN-: 50.90 ± 1.51, SGC: 49.19 ± 1.89, APPNP: 62.17 ± 1.78, GAT: 65.36 ± 2.70,
               GraphSAGE: 56.12 ± 4.47, GPRGNN: 64.59 ± 3.52, DGAT: 73.09 ± 2.14}
  - source: *source
    dataset: EERMArxiv
    algorithm: ERM
    ood_test: {GCN-: 38.59 ± 1.35, SGC: 41.44 ± 1.49, APPNP: 44.84 ± 1.43, GAT: 40.63 ± 1.57,
               GraphSAGE: 39.56 ± 1.66, GPRGNN: 44.38 ± 0.59, DGAT: 45.95 ± 0.65}
  - source: *source
    dataset: TwitchE
    algorithm: ERM
    ood_test: {GCN-: 59.89 ± 0.50, SGC: 59.61 ± 0.68, APPNP: 61.05 ± 0.89, GAT: 58.53 ± 1.00,
               GraphSAGE: 62.06 ± 0.09, GPRGNN: 59.72 ± 0.40, DGAT: 62.14 ± 0.23}
  - source: *source
    dataset: EERMPhoto
    algorithm: EERM
    ood_test: {GCN-: 94.05 ± 0.40, SGC: 92.21 ± 1.10, APPNP: 92.47 ± 1.04, GAT: 95.57 ± 1.32,
               GraphSAGE: 95.57 ± 0.13, GPRGNN: 90.78 ± 0.52, DGAT: 92.54 ± 0.77}
  - source: *source
    dataset: EERMCora
    algorithm: EERM
    ood_test: {GCN-: 87.21 ± 0.53, SGC: 79.15 ± 6.55, APPNP: 94.21 ± 0.38, GAT: 85.00 ± 0.96,
               GraphSAGE: 98.77 ± 0.14, GPRGNN: 88.82 ± 3.10, DGAT: 98.85 ± 0.26}
  - source: *source
    dataset: Elliptic
    algorithm: EERM
    ood_test: {GCN-: 53.96 ± 0.65, SGC: 45.37 ± 0.82, APPNP: 58.80 ± 0.67, GAT: 58.14 ± 4.71,
               GraphSAGE: 58.20 ± 3.55, GPRGNN: 67.27 ± 0.98, DGAT: 68.74 ± 1.12}
  - source: *source
    dataset: TwitchE
    algorithm: EERM
    ood_test: {GCN-: 59.85 ± 0.85, SGC: 54.48 ± 3.07, APPNP: 62.28 ± 0.14, GAT: 59.84 ± 0.71,
               GraphSAGE: 62.11 ± 0.12, GPRGNN: 61.57 ± 0.12, DGAT: 62.52 ± 0.09}
