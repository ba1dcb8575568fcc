includes: [parts/stop-on-accuracy.yaml]
title: "MGAT, Table 2: accuracy on the citation graphs"
description: >
  The paper's settings for every method. It does not say which network carries DropEdge and the norms; here it is GAT.
  Each method that has a strength tries three values of it. MGAT-Deep and a GCNII of its size are added.
runs: 10
baseline: GAT
datasets: [Cora, CiteSeer, PubMed]
backbones:
  - GAT
  - {label: GCN, backbone: GCN-, lr: 0.005}
  - {label: DropEdge, backbone: GAT, regularizer: DropEdge, search: {regularizer.DropEdge.rate: [0.1, 0.2, 0.5]}}
  - {label: PairNorm, backbone: GAT, norm: PairNorm}
  - {label: BatchNorm, backbone: GAT, norm: BatchNorm}
  - {label: DGN, backbone: GAT, norm: DGN, search: {norm.DGN.strength: [0.001, 0.01, 0.1]}}
  - {backbone: MGAT, search: {regularizer.Mahalanobis.weight: [1.0e-5, 0.0001, 0.001]}}
  - {label: GCNII, backbone: GCNII, model_layer: 8, dim_hidden: 64, dropout_rate: 0.6, max_epoch: 1000,
     model: {input_dropout: 0.6, theta: 0.5, layer_weight_decay: 0.01}}
  - MGAT-Deep
overrides:
  - {when: {dataset: PubMed, backbone: [GAT, GCN, DropEdge, PairNorm, BatchNorm, DGN]}, dim_hidden: 128}
  - when: {dataset: PubMed, backbone: [GAT, DropEdge, PairNorm, BatchNorm, DGN]}
    model.output_heads: 1
    train: {lr: 0.005, weight_decay: 0.0005}
published:
  - source: &source MGAT, Table 2
    dataset: Cora
    id_test: {GCN: 81.5 ± 0.5, GAT: 83.0 ± 0.7, DropEdge: 83.5 ± 0.5, PairNorm: 82.9 ± 0.6, BatchNorm: 83.1 ± 0.5,
              DGN: 84.2 ± 0.4, MGAT: 85.1 ± 0.3}
  - source: *source
    dataset: CiteSeer
    id_test: {GCN: 70.3 ± 0.6, GAT: 72.1 ± 0.5, DropEdge: 72.8 ± 0.5, PairNorm: 71.9 ± 0.5, BatchNorm: 72.4 ± 0.4,
              DGN: 73.5 ± 0.4, MGAT: 74.2 ± 0.4}
  - source: *source
    dataset: PubMed
    id_test: {GCN: 79.0 ± 0.4, GAT: 79.5 ± 0.3, DropEdge: 79.8 ± 0.3, PairNorm: 79.4 ± 0.4, BatchNorm: 79.6 ± 0.3,
              DGN: 80.2 ± 0.3, MGAT: 80.9 ± 0.2}
