title: GAT and GCNII under their published settings
description: A check of both baselines, beside the figures of their own papers.
runs: 10
baseline: GAT
datasets: [Cora, CiteSeer, PubMed]
backbones: [GAT, GCNII]
published:
  - {source: &gat Veličković et al. 2018, dataset: Cora, id_test: {GAT: 83.0}}
  - {source: *gat, dataset: CiteSeer, id_test: {GAT: 72.5}}
  - {source: *gat, dataset: PubMed, id_test: {GAT: 79.0}}
  - {source: &gcnii Chen et al. 2020, dataset: Cora, id_test: {GCNII: 85.5}}
  - {source: *gcnii, dataset: CiteSeer, id_test: {GCNII: 73.4}}
  - {source: *gcnii, dataset: PubMed, id_test: {GCNII: 80.3}}
