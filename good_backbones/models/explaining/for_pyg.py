"""A predictor as PyG's explainers expect a model, and GNNExplainer's answer by columns and neighbours."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn import MessagePassing

from ...api.graph import Graph
from ...api.inference import Predictor
from ...devices import borrowing_random_state, seed_all
from ...errors import UsageError
from .explanation import Part


class ForPyG(nn.Module):
    """Called as `module(x, edge_index, edge_weight, edge_attr, batch)`. It gives logits, or the predicted numbers."""

    def __init__(self, predictor: Predictor) -> None:
        super().__init__()
        self.mask = _EdgeMask()
        # Not as a submodule, since PyG would put its mask on a plain module's layers a second time.
        vars(self)["predictor"] = predictor.eval().requires_grad_(False)

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_weight: Any = None, edge_attr: Any = None, batch: Any = None
    ) -> Tensor:
        predictor: Predictor = vars(self)["predictor"]
        logits = predictor(Graph(x, edge_index, self.mask(edge_weight), edge_attr, batch)).logits.to(x.dtype)
        return (
            predictor.task.class_logits(logits) if predictor.task.has_probabilities else predictor.task.decode(logits)
        )


class _EdgeMask(MessagePassing):
    """PyG puts its mask on every layer of this class. This one turns it into edge weights."""

    def forward(self, weight: Tensor | None) -> Tensor | None:
        if not self.explain or self._edge_mask is None:
            return weight
        mask = self._edge_mask.sigmoid() if self._apply_sigmoid else self._edge_mask
        return mask if weight is None else mask * weight


def as_pyg(graph: Graph) -> Data:
    union = graph.union
    return Data(union.x, union.edge_index, union.edge_attr, edge_weight=union.edge_weight, batch=union.batch)


def masks_of(
    predictor: Predictor, graph: Graph, output: int, groups: dict[str, np.ndarray], ids: np.ndarray
) -> dict[str, list[Part]]:
    """For the last node. A column gets the greatest mask among its features."""
    from torch_geometric.explain import Explainer, GNNExplainer

    if not all(getattr(part, "differentiable", True) for part in predictor.modules()):
        raise UsageError("GNNExplainer needs gradients, and this model holds trees. Leave out --method.")
    module, task, node = ForPyG(predictor), predictor.task, graph.num_nodes - 1
    mode = "multiclass_classification" if task.has_classes else "regression"
    if not task.has_classes:
        module.register_forward_hook(lambda _module, _inputs, values: values[:, output])
    settings = {"model_config": {"mode": mode, "task_level": "node", "return_type": "raw"}}
    explainer = Explainer(
        module, GNNExplainer(), "model", **settings, node_mask_type="attributes", edge_mask_type="object"
    )
    with borrowing_random_state(graph.device), torch.enable_grad():
        seed_all(0, "explanation")
        try:
            found = explainer(
                graph.x, graph.edge_index, index=node, edge_weight=graph.edge_weight, edge_attr=graph.edge_attr
            )
        except ValueError as error:
            raise UsageError(
                f"GNNExplainer needs a model that takes edge weights. Leave out --method. ({error})"
            ) from error
    source, target = graph.edge_index
    into = ((target == node) & (source != node)).nonzero()[:, 0].tolist()
    return {
        "columns": [
            {"name": name, "column": name, "effect": float(found.node_mask[node, at].max())}
            for name, at in groups.items()
        ],
        "neighbours": [{"name": str(ids[source[edge]]), "effect": float(found.edge_mask[edge])} for edge in into],
    }
