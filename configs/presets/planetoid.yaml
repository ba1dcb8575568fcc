# The public split has 20 labels per class, so it needs far stronger regularisation than the defaults give.
- when: {dataset: [Cora, CiteSeer, PubMed], shift_type: null}
  model: {norm: none, dropout_rate: 0.6, input_dropout: 0.6}
  train: {lr: 0.01, weight_decay: 0.0005, max_epoch: 1000, patience: 100}

# The published GAT (Veličković et al. 2018).
- when: {dataset: [Cora, CiteSeer, PubMed], shift_type: null, backbone: GAT}
  model: {heads: 8, activation: elu, attention_dropout: 0.6}
  train: {lr: 0.005}

- when: {dataset: PubMed, backbone: MGAT}
  model: {dim_hidden: 128}

# The rest was chosen on validation; docs/results.md has the grids.
- when: {dataset: [Cora, PubMed], shift_type: null, backbone: MGAT}
  regularizer: {Mahalanobis: {weight: 1.0e-5}}
- when: {dataset: CiteSeer, shift_type: null, backbone: MGAT}
  regularizer: {Mahalanobis: {weight: 0.0001}}

- when: {dataset: [Cora, CiteSeer, PubMed], shift_type: null, backbone: MGAT-Deep}
  model: {alpha: 0.2, gamma: 0}
  train: {lr: 0.04, max_epoch: 300, patience: null}
