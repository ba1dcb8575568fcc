runs: null
exp_round: null
random_seed: 110
select: null
device: cpu
gpu_idx: 0
threads: null
out: runs/adapted
plugin: []
dataset:
  dataset_name: <in memory>
  dataset_root: null
  offline: true
  domain: year
  shift_type: covariate
  split_seed: 0
  generate: false
  train_on: null
  val_domains: null
  test_domains: null
  metric: null
  directed: null
  repeated_edges: null
  label_column: null
  id_column: null
  fill_missing: null
  ignore_columns: null
  category_columns: null
  max_categories: null
  scale_features: null
  unlabelled: null
  similar_values: null
  decimal: null
  date_order: null
  text_encoding: null
model:
  model_name: GCN
  dim_hidden: 8
  model_layer: 2
  dropout_rate: 0.5
  input_dropout: 0.0
  linear_head: true
  norm: BatchNorm
norm:
  BatchNorm: {}
regularizer: {}
train:
  max_epoch: 30
  lr: 0.03
  weight_decay: 0.0
  optimizer: adam
  mile_stones: []
  patience: null
  sampler: full
  train_bs: null
  num_steps: 10
  walk_length: null
  sample_coverage: 100
  energies: false
ood:
  ood_alg: ERM
