title: The settings of MGAT-Hops
description: >
  They start from GRAND's published settings for each graph. The one of lowest validation loss is the preset.
runs: 1
datasets: [Cora, CiteSeer, PubMed]
methods:
  - {label: preset, backbone: MGAT-Hops}
  - {label: 8 hops, backbone: MGAT-Hops, model_layer: 8, model.gamma: 0.5, regularizer: &plain {Consistency: {weight: 1, temperature: 0.5}}}
  - label: wide
    backbone: MGAT-Hops
    model: {model_layer: 8, gamma: 0.5, dim_hidden: 64, dropout_rate: 0.6, input_dropout: 0.6}
    train: {lr: 0.02, max_epoch: 1500}
    regularizer: *plain
  - {label: batch norm, backbone: MGAT-Hops, norm: BatchNorm, dropout_rate: 0.8, model.input_dropout: 0.6, lr: 0.2}
  - {label: more decay, backbone: MGAT-Hops, model_layer: 8, weight_decay: 0.001, regularizer: *plain}
exclude:
  - {dataset: [CiteSeer, PubMed], method: [8 hops, wide]}
  - {dataset: [Cora, CiteSeer], method: [batch norm, more decay]}
