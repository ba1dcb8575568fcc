# One protocol for every row: the epoch is chosen by validation accuracy, and GAT has plain dropout.
# `planetoid-baselines` and `consistency` have the published GAT and GCNII.
settings: {train.select_by: score, model.message_dropout: 0, model.mask_per_head: false}
