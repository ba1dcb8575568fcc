# Chosen on OOD validation; results/README.md says how.
- when: {dataset: ArnetMiner, backbone: DGAT}
  model: {norm: none, input_dropout: 0.5, model_layer: 10, beta: 0.1, gamma: 1}
  train: {weight_decay: 0.0005, select_by: loss, patience: 40}
- when: {dataset: ArnetMiner}
  adapt: {InfoMax: {weight: 0.2, balance: 3}}
