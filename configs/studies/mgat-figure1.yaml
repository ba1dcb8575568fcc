includes: [parts/stop-on-accuracy.yaml]
title: "MGAT, Figure 1: accuracy against depth"
description: GCNII and MGAT-Deep are added. The published figures are those in the paper's text.
runs: 10
baseline: GAT
datasets: [Cora, CiteSeer, PubMed]
backbones:
  - GAT
  - MGAT
  - {label: GCNII, backbone: GCNII, dim_hidden: 64, dropout_rate: 0.6, max_epoch: 1000,
     model: {input_dropout: 0.6, theta: 0.5, layer_weight_decay: 0.01}}
  - MGAT-Deep
options:
  model_layer: [2, 4, 6, 8]
overrides:
  - {when: {dataset: PubMed, backbone: GAT}, dim_hidden: 128, model.output_heads: 1, lr: 0.005, weight_decay: 0.0005}
published:
  - {source: &source "MGAT, section 5.2", dataset: Cora, model_layer: 2, id_test: {GAT: 83, MGAT: 84}}
  - {source: *source, dataset: Cora, model_layer: 8, id_test: {GAT: 60, MGAT: 82}}
