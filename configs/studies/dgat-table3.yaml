includes: [parts/good-splits.yaml, parts/search-space.yaml, parts/seven-backbones.yaml]
title: "DGAT, Table 3: seven backbones on GOOD"
baseline: DGAT
published:
  - source: &source Guo et al. 2024, Table 3
    dataset: GOOD-Cora word covariate
    ood_test: {GCN-: 66.56, SGC: 66.23, APPNP: 67.62, GAT: 65.84, GraphSAGE: 65.59, GPRGNN: 67.59, DGAT: 67.67}
    gap: {GCN-: 5.47, SGC: 5.51, APPNP: 6.28, GAT: 5.62, GraphSAGE: 7.67, GPRGNN: 6.44, DGAT: 6.09}
  - source: *source
    dataset: GOOD-Cora degree covariate
    ood_test: {GCN-: 58.09, SGC: 55.86, APPNP: 58.87, GAT: 58.25, GraphSAGE: 56.54, GPRGNN: 59.46, DGAT: 59.68}
    gap: {GCN-: 16.22, SGC: 17.98, APPNP: 16.66, GAT: 15.66, GraphSAGE: 19.24, GPRGNN: 15.75, DGAT: 15.02}
  - source: *source
    dataset: GOOD-Arxiv time covariate
    ood_test: {GCN-: 70.82, SGC: 70.27, APPNP: 69.2, GAT: 70.65, GraphSAGE: 69.36, GPRGNN: 67.74, DGAT: 71.33}
    gap: {GCN-: 2.52, SGC: 1.87, APPNP: 2.43, GAT: 2.38, GraphSAGE: 3.00, GPRGNN: 2.66, DGAT: 1.65}
  - source: *source
    dataset: GOOD-Arxiv degree covariate
    ood_test: {GCN-: 58.95, SGC: 59.36, APPNP: 56.25, GAT: 58.45, GraphSAGE: 57.59, GPRGNN: 56.68, DGAT: 60.12}
    gap: {GCN-: 19.15, SGC: 17.96, APPNP: 20.74, GAT: 19.78, GraphSAGE: 19.67, GPRGNN: 19.02, DGAT: 17.56}
  - source: *source
    dataset: GOOD-Twitch covariate
    ood_test: {GCN-: 51.86, SGC: 53.19, APPNP: 56.85, GAT: 53.3, GraphSAGE: 55.88, GPRGNN: 56.37, DGAT: 57.37}
    gap: {GCN-: 22.55, SGC: 16.26, APPNP: 16.67, GAT: 20.63, GraphSAGE: 17.75, GPRGNN: 16.05, DGAT: 15.31}
  - source: *source
    dataset: GOOD-Cora word concept
    ood_test: {GCN-: 66.70, SGC: 66.28, APPNP: 67.31, GAT: 66.32, GraphSAGE: 65.42, GPRGNN: 66.95, DGAT: 67.50}
    gap: {GCN-: 2.31, SGC: 1.96, APPNP: 4.12, GAT: 2.05, GraphSAGE: 5.46, GPRGNN: 3.59, DGAT: 3.57}
  - source: *source
    dataset: GOOD-Cora degree concept
    ood_test: {GCN-: 64.72, SGC: 62.58, APPNP: 66.3, GAT: 64.41, GraphSAGE: 65.06, GPRGNN: 65.97, DGAT: 66.36}
    gap: {GCN-: 4.27, SGC: 7.12, APPNP: 4.83, GAT: 4.10, GraphSAGE: 5.43, GPRGNN: 4.96, DGAT: 4.45}
  - source: *source
    dataset: GOOD-Arxiv time concept
    ood_test: {GCN-: 63.27, SGC: 63.33, APPNP: 63.64, GAT: 65.02, GraphSAGE: 62.85, GPRGNN: 61.89, DGAT: 65.11}
    gap: {GCN-: 12.78, SGC: 11.61, APPNP: 10.76, GAT: 10.86, GraphSAGE: 11.77, GPRGNN: 10.96, DGAT: 10.17}
  - source: *source
    dataset: GOOD-Arxiv degree concept
    ood_test: {GCN-: 62.46, SGC: 55.06, APPNP: 63.92, GAT: 64.75, GraphSAGE: 60.92, GPRGNN: 63.05, DGAT: 65.86}
    gap: {GCN-: 13.47, SGC: 21.28, APPNP: 8.83, GAT: 9.00, GraphSAGE: 12.96, GPRGNN: 8.06, DGAT: 7.73}
  - source: *source
    dataset: GOOD-Twitch concept
    ood_test: {GCN-: 44.72, SGC: 47.43, APPNP: 48.1, GAT: 43.95, GraphSAGE: 45.51, GPRGNN: 49.07, DGAT: 45.10}
    gap: {GCN-: 39.65, SGC: 35.31, APPNP: 34.08, GAT: 40.89, GraphSAGE: 39.93, GPRGNN: 33.08, DGAT: 40.20}
  - source: *source
    dataset: GOOD-WebKB concept
    ood_test: {GCN-: 27.80, SGC: 29.63, APPNP: 26.88, GAT: 28.35, GraphSAGE: 34.50, GPRGNN: 27.06, DGAT: 33.57}
    gap: {GCN-: 34.54, SGC: 33.37, APPNP: 44.45, GAT: 32.65, GraphSAGE: 40.67, GPRGNN: 40.27, DGAT: 37.92}
