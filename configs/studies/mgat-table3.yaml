includes: [parts/stop-on-accuracy.yaml]
title: "MGAT, Table 3: the Mahalanobis energy against Dirichlet's"
description: >
  The paper also gives a final energy, without saying how it is scaled: 0.20, 0.18 and 0.21 under Dirichlet, and 1.21,
  1.15 and 1.18 under Mahalanobis. The HTML report draws ours for each layer.
runs: 10
baseline: Dirichlet
settings: {energies: true}
datasets: [Cora, CiteSeer, PubMed]
backbones: [MGAT]
regularizers:
  - label: Dirichlet
    regularizer: {Dirichlet: {}, Mahalanobis: false}
    search: {regularizer.Dirichlet.weight: &weights [1.0e-5, 0.0001, 0.001]}
  - {regularizer: Mahalanobis, search: {regularizer.Mahalanobis.weight: *weights}}
published:
  - {source: &source "MGAT, Table 3", dataset: Cora, regularizer: Dirichlet, id_test: 83.5}
  - {source: *source, dataset: Cora, regularizer: Mahalanobis, id_test: 85.1}
  - {source: *source, dataset: CiteSeer, regularizer: Dirichlet, id_test: 72.8}
  - {source: *source, dataset: CiteSeer, regularizer: Mahalanobis, id_test: 74.2}
  - {source: *source, dataset: PubMed, regularizer: Dirichlet, id_test: 79.8}
  - {source: *source, dataset: PubMed, regularizer: Mahalanobis, id_test: 80.9}
