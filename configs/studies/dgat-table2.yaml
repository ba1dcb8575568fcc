includes: [parts/fixed-settings.yaml]
title: "DGAT, Table 2: decoupling"
description: The paper does not give the β of APPNP here, so it is chosen on validation.
backbones:
  - GCN
  - {label: SGC, backbone: SGC, model.linear_head: true}
  - {label: APPNP (β=0), backbone: APPNP, model.linear_head: true, model.beta: 0}
  - {label: APPNP, backbone: APPNP, model.linear_head: true, search: {model.beta: [0.1, 0.2, 0.5]}}
published:
  - source: &source Guo et al. 2024, Table 2
    dataset: GOOD-Cora word covariate
    ood_test: {GCN: 65.85, SGC: 66.19, APPNP (β=0): 66.66, APPNP: 67.48}
    gap: {GCN: 5.62, SGC: 5.61, APPNP (β=0): 5.16, APPNP: 6.37}
  - source: *source
    dataset: GOOD-Cora degree covariate
    ood_test: {GCN: 56.05, SGC: 55.43, APPNP (β=0): 56.14, APPNP: 58.33}
    gap: {GCN: 18.26, SGC: 18.46, APPNP (β=0): 17.83, APPNP: 17.16}
  - source: *source
    dataset: GOOD-Arxiv time covariate
    ood_test: {GCN: 70.38, SGC: 70.54, APPNP (β=0): 70.69, APPNP: 69.22}
    gap: {GCN: 2.90, SGC: 2.27, APPNP (β=0): 2.84, APPNP: 3.38}
  - source: *source
    dataset: GOOD-Arxiv degree covariate
    ood_test: {GCN: 59.05, SGC: 59.66, APPNP (β=0): 59.33, APPNP: 55.40}
    gap: {GCN: 19.01, SGC: 18.10, APPNP (β=0): 18.67, APPNP: 22.10}
  - source: *source
    dataset: GOOD-Twitch covariate
    ood_test: {GCN: 52.32, SGC: 54.03, APPNP (β=0): 51.66, APPNP: 56.47}
    gap: {GCN: 22.13, SGC: 20.40, APPNP (β=0): 22.18, APPNP: 16.75}
  - source: *source
    dataset: GOOD-Cora word concept
    ood_test: {GCN: 65.44, SGC: 65.21, APPNP (β=0): 66.21, APPNP: 66.46}
    gap: {GCN: 3.05, SGC: 3.16, APPNP (β=0): 2.81, APPNP: 4.24}
  - source: *source
    dataset: GOOD-Cora degree concept
    ood_test: {GCN: 62.48, SGC: 62.41, APPNP (β=0): 64.09, APPNP: 64.81}
    gap: {GCN: 7.05, SGC: 6.77, APPNP (β=0): 4.85, APPNP: 5.55}
  - source: *source
    dataset: GOOD-Arxiv time concept
    ood_test: {GCN: 62.50, SGC: 63.88, APPNP (β=0): 65.10, APPNP: 63.46}
    gap: {GCN: 13.42, SGC: 11.94, APPNP (β=0): 10.94, APPNP: 11.51}
  - source: *source
    dataset: GOOD-Arxiv degree concept
    ood_test: {GCN: 60.13, SGC: 56.66, APPNP (β=0): 65.44, APPNP: 64.28}
    gap: {GCN: 16.36, SGC: 20.26, APPNP (β=0): 9.86, APPNP: 9.51}
  - source: *source
    dataset: GOOD-Twitch concept
    ood_test: {GCN: 45.12, SGC: 44.22, APPNP (β=0): 44.10, APPNP: 46.81}
    gap: {GCN: 39.25, SGC: 40.52, APPNP (β=0): 39.87, APPNP: 35.99}
  - source: *source
    dataset: GOOD-WebKB concept
    ood_test: {GCN: 26.42, SGC: 25.78, APPNP (β=0): 29.17, APPNP: 30.28}
    gap: {GCN: 39.41, SGC: 40.38, APPNP (β=0): 35.83, APPNP: 35.22}
