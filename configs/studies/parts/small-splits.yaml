# GOOD's recipes on three small citation graphs. None of them is GOOD-Cora. CiteSeer has too few distinct degrees for a
# covariate split.
runs: 5
settings: {select: id_val}
datasets:
  - {label: Cora degree covariate, dataset: Cora, domain: degree, shift_type: covariate}
  - {label: Cora degree concept, dataset: Cora, domain: degree, shift_type: concept}
  - {label: Cora word covariate, dataset: Cora, domain: word, shift_type: covariate}
  - {label: Cora word concept, dataset: Cora, domain: word, shift_type: concept}
  - {label: CiteSeer degree concept, dataset: CiteSeer, domain: degree, shift_type: concept}
  - {label: CiteSeer word covariate, dataset: CiteSeer, domain: word, shift_type: covariate}
  - {label: CiteSeer word concept, dataset: CiteSeer, domain: word, shift_type: concept}
  - {label: CoraML degree covariate, dataset: CoraML, domain: degree, shift_type: covariate}
  - {label: CoraML degree concept, dataset: CoraML, domain: degree, shift_type: concept}
  - {label: CoraML word covariate, dataset: CoraML, domain: word, shift_type: covariate}
  - {label: CoraML word concept, dataset: CoraML, domain: word, shift_type: concept}
