title: EERM's sparse editor against the dense one
runs: 5
baseline: dense
datasets:
  - {label: Cora degree covariate, dataset: Cora, domain: degree, shift_type: covariate}
algorithms:
  - {label: dense, algorithm: EERM, ood.editor: dense}
  - {label: sparse, algorithm: EERM, ood.editor: sparse}
