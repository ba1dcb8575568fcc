title: MGAT and GAT, with and without Consistency
description: >
  Consistency learns from the unlabelled nodes, so a row with it is no fair match for a row without. On GAT and MGAT it has
  its defaults. On PubMed, MGAT has the published GAT's settings, so that the two differ by the regularizer alone.
runs: 10
baseline: GAT
datasets: [Cora, CiteSeer, PubMed]
methods:
  - GAT
  - MGAT
  - {label: GAT + Consistency, backbone: GAT, regularizer: Consistency}
  - {label: MGAT + Consistency, backbone: MGAT, regularizer: Consistency}
  - {label: MGAT-Hops without Consistency, backbone: MGAT-Hops, regularizer.Consistency.weight: 0}
  - MGAT-Hops
overrides:
  - {when: {dataset: PubMed, backbone: MGAT}, dim_hidden: 64, model.output_heads: 8, lr: 0.01, weight_decay: 0.001}
published:
  - {source: &source "MGAT, Table 2", dataset: Cora, id_test: {MGAT: 85.1}}
  - {source: *source, dataset: CiteSeer, id_test: {MGAT: 74.2}}
  - {source: *source, dataset: PubMed, id_test: {MGAT: 80.9}}
