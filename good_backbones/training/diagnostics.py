"""Oversmoothing diagnostics: the energies of each layer of any backbone."""

from typing import Any

import torch
from torch import Tensor

from ..api.graph import Graph
from ..nn.energy import HasMetric, energy, inverse_covariance, scale_free_energy
from ..nn.model import Model


@torch.no_grad()
def layer_energies(model: Model, graph: Graph) -> list[dict[str, Any]]:
    """One record for each hidden state and, last, for the nodes' logits, from an evaluation pass.

    M is the regularizer's where the model has one for that layer, and otherwise the state's inverse covariance.
    """
    output, hidden = model.hidden_states(graph)
    owners = [part for part in model.regularizers.values() if isinstance(part, HasMetric)]
    records = []
    for index, state in enumerate([*hidden, output.logits] if graph.batch is None else hidden):
        metrics = [owner.metric_of(index, state) for owner in owners] if index < len(hidden) else []
        own = next((metric for metric in metrics if metric is not None), None)
        record = _measure(state, graph, inverse_covariance(state) if own is None else own)
        kind = "hidden" if index < len(hidden) else "output"
        records.append({"layer": index + 1, "kind": kind, "metric": "covariance" if own is None else "own", **record})
    return records


def _measure(state: Tensor, graph: Graph, metric: Tensor) -> dict[str, Any]:
    return {
        "dirichlet": float(energy(state, graph)),
        "dirichlet_scale_free": float(scale_free_energy(state, graph)),
        "mahalanobis": float(energy(state, graph, metric)),
        "mahalanobis_scale_free": float(scale_free_energy(state, graph, metric)),
        "spectrum": torch.linalg.eigvalsh(metric.double()).tolist(),
    }
