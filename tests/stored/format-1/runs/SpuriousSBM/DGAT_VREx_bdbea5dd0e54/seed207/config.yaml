runs: null
exp_round: null
random_seed: 207
select: null
device: auto
gpu_idx: 0
threads: 1
out: runs
plugin: []
dataset:
  dataset_name: SpuriousSBM
  dataset_root: null
  offline: false
  domain: null
  shift_type: null
  split_seed: 0
  generate: false
  nodes: 300
  degree: 8.0
  classes: 4
  features: 12
  active_features: null
  homophily: 0.6
  stable_signal: 1.2
  spurious_signal: 4.0
  agreement:
  - 1.0
  - 0.8
  - 0.5
  ood_agreement:
  - 0.2
  - 0.1
  one_logit: false
model:
  model_name: DGAT
  dim_hidden: 8
  model_layer: 2
  dropout_rate: 0.5
  input_dropout: 0.0
  linear_head: false
  beta: 0.2
  gamma: 0.5
  heads: 2
  attention_dropout: 0.0
  norm: BatchNorm
norm:
  BatchNorm: {}
regularizer:
  Mahalanobis:
    weight: 0.0001
    objective: penalty
    bound: 0.3
    metric: learned
    ridge: 0.001
train:
  max_epoch: 6
  lr: 0.01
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
  ood_alg: VREx
  ood_param: 100.0
  warmup: 0.1
