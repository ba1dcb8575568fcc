"""MGAT, from "Rethinking Graph Attention Networks: A New Robust Approach" (anonymous): a preset, and no new layer.

The network is the GAT of its section 3.1, X ← σ(P X W) with the attention P: `coupled.gat`.
The loss is that of its section 4.2, L_task + λ Σ_ℓ μ_M(X^ℓ): `regularizers/energies.py` has the equations.
"""

# Section 5.1 of the paper. Where it is silent, GAT's own: ELU, and the dropout on inputs and attention too.
MGAT = {
    "model": {
        "dim_hidden": 64,
        "heads": 8,
        "norm": "none",
        "activation": "elu",
        "dropout_rate": 0.6,
        "input_dropout": 0.6,
        "attention_dropout": 0.6,
    },
    "train": {"lr": 0.005, "weight_decay": 5e-4, "max_epoch": 1000, "patience": 100},
    "regularizer": {"Mahalanobis": {}},
}
