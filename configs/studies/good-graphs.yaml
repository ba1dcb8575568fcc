title: Networks on GOOD's whole graphs
datasets:
  - {label: GOODHIV scaffold covariate, dataset: GOODHIV, domain: scaffold}
  - {label: GOODMotif basis concept, dataset: GOODMotif, domain: basis, shift_type: concept}
backbones: [GIN, vGIN]
settings: {dim_hidden: 64, select: ood_val}
runs: 1
