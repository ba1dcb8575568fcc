# One split of each graph of small-splits.yaml.
runs: 5
settings: {select: id_val}
tuning: {runs: 1}
datasets:
  - {label: Cora degree covariate, dataset: Cora, domain: degree, shift_type: covariate}
  - {label: CiteSeer word covariate, dataset: CiteSeer, domain: word, shift_type: covariate}
  - {label: CoraML degree concept, dataset: CoraML, domain: degree, shift_type: concept}
