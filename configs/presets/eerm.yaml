# The settings of the EERM paper (Wu et al. 2022) for its five protocols, for any backbone.

- when: {dataset: &eerm [EERMCora, EERMPhoto, TwitchE, Elliptic, EERMArxiv]}
  model: {model_layer: 2, dim_hidden: 32, dropout_rate: 0}
  train: {optimizer: adamw, max_epoch: 200, weight_decay: 0.001}
- {when: {dataset: [EERMCora, EERMPhoto]}, train: {lr: 0.001}}
- {when: {dataset: TwitchE}, train: {lr: 0.01}}
- {when: {dataset: Elliptic}, model: {model_layer: 5}, train: {lr: 0.01, weight_decay: 0}}
- {when: {dataset: EERMArxiv}, model: {model_layer: 5}, train: {lr: 0.01, weight_decay: 0, max_epoch: 500}}

- when: {dataset: EERMCora, ood_alg: EERM}
  train: {lr: 0.005}
  ood: {ood_param: 1, views: 10, editor_steps: 1, flips: 1, editor_lr: 0.001}
- when: {dataset: EERMPhoto, ood_alg: EERM}
  train: {lr: 0.01}
  ood: {ood_param: 1, views: 5, editor_steps: 1, flips: 1, editor_lr: 0.005}
- when: {dataset: TwitchE, ood_alg: EERM}
  train: {lr: 0.01}
  ood: {ood_param: 3, rising: true, views: 3, editor_steps: 1, flips: 5, editor_lr: 0.001}
- when: {dataset: Elliptic, ood_alg: EERM}
  train: {lr: 0.0002}
  ood: {ood_param: 1, views: 3, editor_steps: 1, flips: 5, editor_lr: 0.0001}
- when: {dataset: EERMArxiv, ood_alg: EERM}
  train: {lr: 0.005}
  ood: {ood_param: 0.5, views: 5, editor_steps: 5, flips: 1, editor_lr: 0.01}
