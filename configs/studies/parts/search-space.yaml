# Appendix A.4 of the DGAT paper. For DGAT it has 1,728 settings; --trials sets how many each cell tries.
tuning:
  trials: 24
  runs: 1
  search:
    model_layer: [2, 3]
    dropout_rate: [0, 0.1, 0.2, 0.5]
    dim_hidden: [100, 200, 300]
    lr: [0.001, 0.005, 0.05]
    model.gamma: [0, 0.2, 0.5]
    model.beta: [0, 0.1, 0.2, 0.5]
    model.heads: [2, 4]
