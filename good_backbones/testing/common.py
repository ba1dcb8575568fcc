"""What the checks of several kinds share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from ..api.dataset import CLASSIFICATION, Dataset, NodeData
from ..api.graph import Graph
from ..api.options import GRAPH_LEVEL
from ..api.packed import PackedGraphs, starts_of
from ..config import Config
from ..data.labelling import with_task
from ..devices import seed_all
from ..errors import UsageError
from ..evaluation.problem import Problem
from ..nn.model import Model
from ..training.building import build_backbone, refuse_unreached_parameters
from ..training.probe import random_graph
from ..training.trainer import Trainer

FEATURES = 11
EDGE_FEATURES = 4
CLASSES = 3
_GRAPH_NODES = 8


class NotApplicable(Exception):
    """The check says nothing about this component."""


class CannotCheck(UsageError):
    """What the check needs is missing, through no fault of the component."""


def require(condition: bool | Tensor, otherwise: str) -> None:
    """Not `assert`, which `python -O` removes."""
    if not condition:
        raise AssertionError(otherwise)


def close(got: Tensor, expected: Tensor) -> bool:
    """Equal but for rounding, measured against how much the rows differ: a large bias must not hide a fault."""
    spread = expected.std(dim=0).max() if expected.dim() else expected.abs()
    tolerance = 1e-3 * spread + 1e-5 * expected.abs().max()
    return got.shape == expected.shape and bool(((got - expected).abs() <= tolerance).all())


def reordering(count: int) -> Tensor:
    """A random permutation that leaves nothing in its place."""
    cycle = torch.randperm(count)
    return cycle.roll(1)[cycle.argsort()]


def permuted(graph: Graph) -> tuple[Graph, Tensor]:
    """The same graph with its nodes and edges in another order, and the old number of each node."""
    order = reordering(graph.num_nodes)
    return graph.subgraph(order).keep_edges(reordering(graph.num_edges)), order


def weighted(graph: Graph) -> Graph:
    return graph.with_edges(graph.edge_index, torch.linspace(0.5, 2, graph.num_edges))


def require_edge_features(whole: Graph, edges: Tensor, attr: Tensor | None, remedy: str) -> None:
    """That those of `edges` that `whole` has too, self-loops aside, did not get another's features in `attr`."""
    assert whole.edge_attr is not None
    require(attr is not None, f"It loses the edge features. {remedy}")
    assert attr is not None
    theirs, ours = (edges.unsqueeze(2) == whole.edge_index.unsqueeze(1)).all(dim=0).nonzero().T
    has_features_of = (attr[theirs, None] == whole.edge_attr).all(dim=2)  # of none, if they were changed on purpose
    is_mixed_up = has_features_of.any(dim=1) & ~has_features_of[torch.arange(len(ours)), ours]
    require(not (is_mixed_up & (edges[0] != edges[1])[theirs]).any(), f"An edge gets the features of another. {remedy}")


@torch.no_grad()
def jitter(module: nn.Module) -> None:
    """Move the parameters a little, so that those that start at zero hide nothing."""
    for parameter in module.parameters():
        parameter.add_(torch.randn_like(parameter), alpha=0.05)


def has_free_edge_dim(config: Config) -> bool:
    """Its factory takes `edge_dim`, and no option has fixed that."""
    component = config.backbone.component
    given = config.backbone.options.get("edge_dim", component.default_of("edge_dim"))
    return (
        component.declares("edge_dim")
        and "edge_dim" not in component.fixed
        and given == component.default_of("edge_dim")
    )


def jittered_model(config: Config, graph: Graph, out_channels: int = CLASSES) -> Model:
    """The same weights each time."""
    seed_all(0, "backbone")
    backbone = build_backbone(config, graph, out_channels)
    refuse_unreached_parameters(config, backbone, graph, out_channels)
    jitter(backbone)
    return Model(backbone)


def require_gradients(named: Iterable[tuple[str, nn.Parameter]]) -> None:
    gradients = {name: parameter.grad for name, parameter in named if parameter.requires_grad}
    unused = [name for name, gradient in gradients.items() if gradient is None or not gradient.any()]
    require(not unused, f"No gradient reaches {', '.join(unused)}. Use each parameter, or remove it.")
    bad = [name for name, gradient in gradients.items() if gradient is not None and not gradient.isfinite().all()]
    require(not bad, f"The gradient of {', '.join(bad)} is NaN or infinite.")


def tensors_of(graph: Graph) -> dict[str, Tensor]:
    """What a graph holds and shares between passes."""
    held = {
        "x": graph.x,
        "edge_index": graph.edge_index,
        "edge_weight": graph.edge_weight,
        "edge_attr": graph.edge_attr,
        "adjacency": graph.adjacency.values,
        "mean_adjacency": graph.mean_adjacency.values,
        "normalized_adjacency": graph.normalized_adjacency.values,
    }
    return {name: tensor for name, tensor in held.items() if tensor is not None}


@contextmanager
def unchanged(tensors: dict[str, Tensor]) -> Iterator[None]:
    before = {name: tensor.detach().clone() for name, tensor in tensors.items()}
    yield
    changed = [name for name, tensor in tensors.items() if not tensor.allclose(before[name], 0, 0, equal_nan=True)]
    require(not changed, f"It changes {', '.join(changed)} in place. Work on a copy.")


def small_problem(config: Config, one_logit: bool = False, edge_dim: int = 0) -> Problem:
    """90 generated nodes in three environments, whose labels the features give away. A few label cells are missing."""
    graph, task = random_graph(FEATURES, 90, edge_dim=edge_dim), config.data.task or CLASSIFICATION
    nodes, x = np.arange(graph.num_nodes), graph.x.numpy()
    y = x[:, : 2 if one_logit else CLASSES].argmax(axis=1)
    if task != CLASSIFICATION:  # 0 and 1 are numbers, counts and yeses alike
        y, one_logit = (x[:, : 1 if one_logit else CLASSES] > 0).astype(np.float32), False
        y[::7, 1:] = np.nan
    masks = {"train": nodes < 60, "id_val": (nodes >= 60) & (nodes < 70), "ood_val": nodes >= 70}
    attr = None if graph.edge_attr is None else graph.edge_attr.numpy()
    data = NodeData(x, graph.edge_index.numpy(), y, masks=masks, env_id=nodes % 3, edge_attr=attr)
    data = _as_whole_graphs(data) if config.data.level == GRAPH_LEVEL else data
    dataset = with_task(Dataset.of(data, one_logit=one_logit, task=task), config)
    return Problem(dataset, torch.device("cpu"), config.general.plugin)


def _as_whole_graphs(data: NodeData) -> NodeData:
    """Each node becomes a random graph, whose nodes have about its features."""
    parts = [random_graph(FEATURES, _GRAPH_NODES, seed, data.edge_dim) for seed in range(data.num_nodes)]
    packed = PackedGraphs(
        np.concatenate([part.x.numpy() / 4 + row for part, row in zip(parts, data.x, strict=True)]),
        np.concatenate([part.edge_index.T.numpy() for part in parts]),
        starts_of([part.num_nodes for part in parts]),
        starts_of([part.num_edges for part in parts]),
        np.concatenate([np.asarray(part.edge_attr) for part in parts]) if data.edge_dim else None,
    )
    return replace(data, edge_index=data.edge_index[:, :0], edge_attr=None, packed=packed)


def small_trainer(config: Config, one_logit: bool = False, edge_dim: int = 0) -> Trainer:
    short = replace(config, train=config.train.model_copy(update={"max_epoch": 4}))
    return Trainer(short, small_problem(config, one_logit, edge_dim), seed=0)


def trains(config: Config) -> None:
    """A few steps of the real trainer move the weights and keep them finite, with several outputs and with one."""
    for one_logit in (False, True):
        trainer = small_trainer(config, one_logit)
        backbone = trainer.model.backbone
        before = [parameter.detach().clone() for parameter in backbone.parameters()]
        for _ in range(2):
            trainer.run_epoch()
        after = list(backbone.parameters())
        require(all(parameter.isfinite().all() for parameter in after), "Training makes a weight NaN or infinite.")
        require(not all(map(torch.equal, before, after)), "Training leaves every weight of the backbone as it was.")
