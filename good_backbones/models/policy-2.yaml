# What differs from policy 1. `features: narrow` marks what is for tables, and `wide` what is for words and the like.
includes: [policy-1.yaml]
version: 2

candidates:
  - name: Deep DGAT
    purpose: takes ten hops, for nodes far from any label
    backbone: DGAT
    settings:
      <<: &regularised {model.norm: none, train.weight_decay: 5.0e-4, train.select_by: loss, train.patience: 40}
      model.model_layer: 10
      model.beta: 0.1
      model.input_dropout: 0.5
      model.gamma: 1
  - {name: Trees, purpose: is boosted trees on each node's and its neighbours' features, backbone: Trees, features: narrow}
  - {name: GraphSAGE, purpose: is for graphs whose neighbours differ in class, backbone: GraphSAGE}
  - name: Near DGAT
    purpose: leans on a node's own features
    backbone: DGAT
    settings: {<<: *regularised, model.model_layer: 4, model.beta: 0.4, model.input_dropout: 0.3, model.gamma: 1}
  - name: GCNII
    purpose: is deep, with weights at each hop
    backbone: GCNII
    settings: {<<: *regularised, model.input_dropout: 0.5, model.dim_hidden: 32, train.max_epoch: 120} # or it is slow
  - {name: DGAT, purpose: "is the default, with attention", backbone: DGAT}
  - name: MLP
    purpose: is for graphs whose edges do not help
    backbone: MLP
    settings: {<<: *regularised, model.input_dropout: 0.2}
  - name: Trees on ranks
    purpose: ignores a graph's scales
    backbone: Trees
    settings: {model.ranks: true}
    features: narrow
    in_reserve: true
  - {name: Linear on ranks, purpose: ignores a graph's scales, backbone: RankedLinear, features: narrow, in_reserve: true}
  # For whole graphs. A network meets at most `node_passes` nodes, which bounds its time.
  - {name: Trees, purpose: is boosted trees on what each graph holds, backbone: Trees, features: graphs}
  - name: Forest
    purpose: is a random forest, which stays near the labels of the most similar graphs
    backbone: Trees
    settings:
      {model.forest: true, model.rounds: 200, model.leaves: 512, model.leaf_size: 3, model.l2: 0, model.row_share: 0.63,
       model.input_share: 0.1}
    features: graphs
  - name: vGIN
    purpose: learns its own features, and sees each graph as a whole
    backbone: vGIN
    settings: {train.max_epoch: 60, train.train_bs: 32}
    features: graphs
    node_passes: 8.0e+6
  - name: DMPNN
    purpose: learns its own features along the bonds
    backbone: DMPNN
    settings: {train.max_epoch: 60, train.train_bs: 32, model.dim_hidden: 192}
    features: molecules
    node_passes: 7.0e+6

adapting:
  features: wide # on tables, a model that learns from its own predictions gets worse
  ways: {InfoMax: {steps: {SelfTraining: {rounds: 3}}}}
  ranks:
    separation: 0.8 # past this share of unlike nodes in another graph ...
    share: 0.5 # ... the candidates in reserve get this much of the weight, and the others equal parts of the rest
    decay: 2 # how fast a candidate's weight falls as its mean prediction moves from that on validation

# What benchmarks/fit_estimator.py prints.
estimate:
  alone: [0.73, 0.0, 0.17]
  together: [0.2, 0.82, 0.0]
  gain_per_change: 0.42
  loss_per_separation: 0.11
  error_per_drop: 0.41
  error_per_prior_shift: 0.04
  error_per_change: 0.14
  error_per_separation: 0.11
estimate_on_tables:
  alone: [0.6, 0.0, 0.38]
  together: [0.26, 0.5, 0.02]
  gain_per_change: 0.35
  loss_per_separation: 0.42
  error_per_drop: 0.41
  error_per_prior_shift: 0.25
  error_per_change: 0.12
  error_per_separation: 0.31
