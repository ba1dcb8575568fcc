includes: [parts/search-space.yaml]
title: "DGAT, Table 6: ablations"
runs: 10
baseline: DGAT
datasets:
  - {label: GOOD-Cora degree covariate, dataset: GOODCora, domain: degree, shift_type: covariate}
  - Elliptic
  - EERMArxiv
backbones: [DGAT, DGAT-NoAttention, DGAT-Coupled, DGAT-LinearHead]
published:
  - source: &source Guo et al. 2024, Table 6
    dataset: GOOD-Cora degree covariate
    ood_test: {DGAT: 59.68 ± 0.46, DGAT-NoAttention: 59.19 ± 0.58, DGAT-Coupled: 58.25 ± 0.58}
  - source: *source
    dataset: Elliptic
    ood_test: {DGAT: 73.09 ± 2.14, DGAT-NoAttention: 69.58 ± 2.08, DGAT-Coupled: 70.26 ± 1.46}
  - source: *source
    dataset: EERMArxiv
    ood_test: {DGAT: 45.51 ± 0.67, DGAT-NoAttention: 45.29 ± 0.83, DGAT-Coupled: 40.44 ± 1.36}
