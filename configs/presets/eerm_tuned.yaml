# Under ERM, each backbone's winner of `goodb sweep dgat-table4`. On TwitchE, DGAT, GAT and GPRGNN keep EERM's own settings,
# whose mean validation score is higher. results/README.md has the commands and scores.

- when: {dataset: TwitchE, backbone: APPNP, ood_alg: ERM}
  model: {model_layer: 2, dropout_rate: 0.5, dim_hidden: 200, beta: 0.2}
  train: {lr: 0.005, patience: 50}
- when: {dataset: TwitchE, backbone: GCN-, ood_alg: ERM}
  model: {model_layer: 2, dropout_rate: 0, dim_hidden: 200}
  train: {lr: 0.05, patience: 50}
- when: {dataset: TwitchE, backbone: GraphSAGE, ood_alg: ERM}
  model: {model_layer: 3, dropout_rate: 0.5, dim_hidden: 200}
  train: {lr: 0.001, patience: 50}
- when: {dataset: TwitchE, backbone: SGC, ood_alg: ERM}
  model: {model_layer: 2, dropout_rate: 0, dim_hidden: 200}
  train: {lr: 0.05, patience: 50}

- when: {dataset: EERMCora, backbone: APPNP, ood_alg: ERM}
  model: {model_layer: 2, dropout_rate: 0, dim_hidden: 200, beta: 0.2}
  train: {lr: 0.05, patience: 50}
- when: {dataset: EERMCora, backbone: DGAT, ood_alg: ERM}
  model: {model_layer: 2, dropout_rate: 0.5, dim_hidden: 200, gamma: 0.2, beta: 0.2, heads: 2}
  train: {lr: 0.005, patience: 50}
- when: {dataset: EERMCora, backbone: GAT, ood_alg: ERM}
  model: {model_layer: 2, dropout_rate: 0.2, dim_hidden: 300, heads: 4}
  train: {lr: 0.001, patience: 50}
- when: {dataset: EERMCora, backbone: GCN-, ood_alg: ERM}
  model: {model_layer: 3, dropout_rate: 0.1, dim_hidden: 300}
  train: {lr: 0.005, patience: 50}
- when: {dataset: EERMCora, backbone: GPRGNN, ood_alg: ERM}
  model: {model_layer: 2, dropout_rate: 0, dim_hidden: 200}
  train: {lr: 0.05, patience: 50}
- when: {dataset: EERMCora, backbone: GraphSAGE, ood_alg: ERM}
  model: {model_layer: 2, dropout_rate: 0.5, dim_hidden: 200}
  train: {lr: 0.005, patience: 50}
- when: {dataset: EERMCora, backbone: SGC, ood_alg: ERM}
  model: {model_layer: 2, dropout_rate: 0.1, dim_hidden: 100}
  train: {lr: 0.005, patience: 50}

- when: {dataset: EERMPhoto, backbone: APPNP, ood_alg: ERM}
  model: {model_layer: 2, dropout_rate: 0, dim_hidden: 200, beta: 0.2}
  train: {lr: 0.05, patience: 50}
- when: {dataset: EERMPhoto, backbone: DGAT, ood_alg: ERM}
  model: {model_layer: 2, dropout_rate: 0, dim_hidden: 200, gamma: 0.5, beta: 0.2, heads: 2}
  train: {lr: 0.05, patience: 50}
- when: {dataset: EERMPhoto, backbone: GAT, ood_alg: ERM}
  model: {model_layer: 2, dropout_rate: 0, dim_hidden: 200, heads: 2}
  train: {lr: 0.05, patience: 50}
- when: {dataset: EERMPhoto, backbone: GCN-, ood_alg: ERM}
  model: {model_layer: 2, dropout_rate: 0.2, dim_hidden: 300}
  train: {lr: 0.001, patience: 50}
- when: {dataset: EERMPhoto, backbone: GPRGNN, ood_alg: ERM}
  model: {model_layer: 2, dropout_rate: 0, dim_hidden: 200}
  train: {lr: 0.05, patience: 50}
- when: {dataset: EERMPhoto, backbone: GraphSAGE, ood_alg: ERM}
  model: {model_layer: 3, dropout_rate: 0, dim_hidden: 200}
  train: {lr: 0.001, patience: 50}
- when: {dataset: EERMPhoto, backbone: SGC, ood_alg: ERM}
  model: {model_layer: 2, dropout_rate: 0.2, dim_hidden: 300}
  train: {lr: 0.001, patience: 50}

# The same under EERM. GAT's ELU and GPRGNN's ten hops are the DGAT authors'.
- when: {dataset: EERMCora, backbone: [APPNP, DGAT, GAT, GCN-, GPRGNN, SGC], ood_alg: EERM}
  model: {dim_hidden: 200}
  train: {lr: 0.05, patience: 50}
- when: {dataset: EERMCora, backbone: GAT, ood_alg: EERM}
  model: {heads: 2, activation: elu}
- when: {dataset: EERMCora, backbone: GPRGNN, ood_alg: EERM}
  model: {model_layer: 10}
- when: {dataset: EERMCora, backbone: GraphSAGE, ood_alg: EERM}
  model: {dropout_rate: 0.5, dim_hidden: 200}
  train: {lr: 0.005, patience: 50}
