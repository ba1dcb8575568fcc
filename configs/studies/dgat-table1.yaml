includes: [parts/fixed-settings.yaml]
title: "DGAT, Table 1: attention"
backbones:
  - GCN
  - {label: GAT, backbone: GAT, model.linear_head: true, model.activation: elu}
published:
  - source: &source Guo et al. 2024, Table 1
    dataset: GOOD-Cora word covariate
    ood_test: {GCN: 65.85, GAT: 66.23}
    gap: {GCN: 5.62, GAT: 5.77}
  - source: *source
    dataset: GOOD-Cora degree covariate
    ood_test: {GCN: 56.05, GAT: 56.12}
    gap: {GCN: 18.26, GAT: 17.99}
  - source: *source
    dataset: GOOD-Arxiv time covariate
    ood_test: {GCN: 70.38, GAT: 70.95}
    gap: {GCN: 2.90, GAT: 2.08}
  - source: *source
    dataset: GOOD-Arxiv degree covariate
    ood_test: {GCN: 59.05, GAT: 59.32}
    gap: {GCN: 19.01, GAT: 18.78}
  - source: *source
    dataset: GOOD-Twitch covariate
    ood_test: {GCN: 52.32, GAT: 52.83}
    gap: {GCN: 22.13, GAT: 21.17}
  - source: *source
    dataset: GOOD-Cora word concept
    ood_test: {GCN: 65.44, GAT: 65.86}
    gap: {GCN: 3.05, GAT: 2.21}
  - source: *source
    dataset: GOOD-Cora degree concept
    ood_test: {GCN: 62.48, GAT: 63.85}
    gap: {GCN: 7.05, GAT: 4.83}
  - source: *source
    dataset: GOOD-Arxiv time concept
    ood_test: {GCN: 62.50, GAT: 64.96}
    gap: {GCN: 13.42, GAT: 10.89}
  - source: *source
    dataset: GOOD-Arxiv degree concept
    ood_test: {GCN: 60.13, GAT: 63.07}
    gap: {GCN: 16.36, GAT: 11.99}
  - source: *source
    dataset: GOOD-Twitch concept
    ood_test: {GCN: 45.12, GAT: 44.14}
    gap: {GCN: 39.25, GAT: 40.81}
  - source: *source
    dataset: GOOD-WebKB concept
    ood_test: {GCN: 26.42, GAT: 29.27}
    gap: {GCN: 39.41, GAT: 35.23}
