runs: null
exp_round: null
random_seed: 110
select: id_val
device: cpu
gpu_idx: 0
threads: null
out: /tmp/example/runs/adapting-fit/inmemory/fit_ee7ce9e59247/candidates
plugin: []
dataset:
  dataset_name: <in memory>
  dataset_root: null
  offline: true
  domain: null
  shift_type: null
  split_seed: 0
  generate: false
  target: <in memory>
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
  model_name: MLP
  dim_hidden: 64
  model_layer: 2
  dropout_rate: 0.5
  input_dropout: 0.2
  linear_head: false
  norm: none
norm:
  none: {}
regularizer: {}
train:
  max_epoch: 200
  lr: 0.01
  weight_decay: 0.0005
  optimizer: adam
  mile_stones: []
  patience: 40
  sampler: full
  train_bs: null
  num_steps: 10
  walk_length: null
  sample_coverage: 100
  energies: false
  test_curves: false
  select_by: loss
ood:
  ood_alg: ERM
