# All that `goodb fit` decides by. A fit stores its policy, and one without a stored policy follows this file, so a
# change belongs in a new file with the next version.
version: 1

# In the order in which a time limit lets them train.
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
  - {name: GraphSAGE, purpose: is for graphs whose neighbours differ in class, backbone: GraphSAGE}
  - name: Near DGAT
    purpose: leans on a node's own features
    backbone: DGAT
    settings: {<<: *regularised, model.model_layer: 4, model.beta: 0.4, model.input_dropout: 0.3, model.gamma: 1}
  - {name: DGAT, purpose: "is the default, with attention", backbone: DGAT}
  - name: MLP
    purpose: is for graphs whose edges do not help
    backbone: MLP
    settings: {<<: *regularised, model.input_dropout: 0.2}

invariance:
  candidate:
    name: DGAT + VREx
    purpose: is for features that mislead in some environments
    backbone: DGAT
    settings: &vrex {ood.ood_alg: VREx, ood.ood_param: 100, ood.warmup: 0.1}
  # It is trained if the others lose this much from ID to OOD validation ...
  ood_validation_drop: 0.08
  # ... or if the first of these loses this much on a held-out training environment, and the second does better.
  simulated_drop: 0.12
  trials:
    - {name: ERM on a simulated shift, backbone: DGAT, settings: &small {train.max_epoch: 100, model.dim_hidden: 32}}
    - {name: VREx on a simulated shift, backbone: DGAT, settings: {<<: [*small, *vrex], ood.ood_param: 1000}}
  # Without OOD validation it then stands alone, unless it is this far behind on ID validation.
  id_loss_allowed: 0.10

weighting:
  prior_nodes: 10 # imagined validation nodes that favour all candidates alike, so that a few real ones decide little
  id_against_ood: 0.25 # what an ID validation node counts beside an OOD one, which is nearer the target
  smallest_weight: 0.02
  gain_per_balance: 0.01 # what favouring the rarer classes in full must gain on validation

adapting:
  fewest_nodes: 100 # fewer show their class priors too roughly
  priors_hold: 0.16 # InfoMax forces the source's class priors on the target, and loses about half of what they moved
  within_reach: 0.10 # the share of nodes with a labelled neighbour, past which InfoMax gains little
  largest_lag: 0.03 # how far a candidate that is adapted may be behind the ensemble on validation
  rebalancing: 1.5 # how fast the aim becomes equal class priors as the predicted ones move
  ways:
    InfoMax:
      lost_confidence: 0.10
      candidates: [Deep DGAT]
      steps:
        InfoMax: {weight: 0.2, balance: 3.0, steps: 60, lr: 0.01, weight_decay: 5.0e-4}
        SelfTraining: {rounds: 1, share: 0.9, steps: 20, lr: 0.005, weight_decay: 5.0e-4, warmup: 0}
    SelfTraining:
      lost_confidence: 0.04
      candidates: [Deep DGAT, Near DGAT]
      steps:
        SelfTraining: {rounds: 2, share: 0.8, steps: 20, lr: 0.005, weight_decay: 5.0e-4, warmup: 30}

# See `Coefficients` in evaluation/diagnosis/estimate.py.
estimate:
  alone: [0.65, 0.0, 0.45]
  together: [0.4, 0.7, 0.2]
  gain_per_change: 0.35
  error_per_drop: 0.25
  error_per_prior_shift: 0.06
  error_per_change: 0.12
