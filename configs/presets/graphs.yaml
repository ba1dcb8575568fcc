# Whole graphs. GOOD's own settings for them take hours a run, and come with its YAML files.

- when: {level: graph}
  train: {sampler: graphs, train_bs: 32, lr: 0.002, schedule: one_cycle, max_epoch: 50, test_curves: false}
- when: {level: graph, dataset: [HIV, GOODHIV, GOODPCBA, GOODZINC, GOODMotif, GOODCMNIST, GOODSST2]}
  train: {train_bs: 128, lr: 0.003, max_epoch: 20}
- when: {level: graph, backbone: Trees} # a fingerprint has many inputs, each of which says little
  model: {leaves: 31, leaf_size: 10, input_share: 0.2, patience: 60}
