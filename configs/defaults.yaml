dataset:
  dataset_name: SpuriousSBM
model:
  model_name: DGAT
  # For a factory whose signature gives no default.
  model_layer: 2
  dim_hidden: 64
  dropout_rate: 0.5
ood:
  ood_alg: ERM
