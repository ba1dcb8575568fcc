"""The checks of a sampler."""

import torch

from ..api.batch import Batch
from ..api.contracts import Sampler
from ..api.options import GRAPH_LEVEL
from ..config import Config
from .common import EDGE_FEATURES, NotApplicable, require, require_edge_features, small_trainer, tensors_of, unchanged

_EPOCHS = 30


def labels_follow_nodes(config: Config) -> None:
    """A batch's labels and environments are those of its nodes, which their distinct features identify."""
    sampler, whole = _sampler(config)
    slots = torch.full((whole.graph.num_nodes,), -1).index_copy(0, whole.nodes, torch.arange(len(whole.nodes)))
    for batch in sampler.batches(whole, 0):
        require(isinstance(batch, Batch), f"batches must give Batch objects, not a {type(batch).__name__}.")
        slot = slots[_originals(batch, whole)[batch.nodes]]
        require((slot >= 0).all(), "A batch trains on a node that is no training node.")
        require(batch.y.equal(whole.y[slot]), "The labels of a batch are not those of its nodes.")
        require(batch.env.equal(whole.env[slot]), "The environments of a batch are not those of its nodes.")
        require(batch.task == whole.task, "A batch must keep the task, which holds the class weights.")
        require(batch.weight is None or batch.weight.shape == batch.y.shape, "Give one weight for each training node.")


def edges_are_real(config: Config) -> None:
    """A batch's edges are edges of the graph."""
    sampler, whole = _sampler(config)
    known = set(map(tuple, whole.graph.edge_index.T.tolist()))
    for batch in sampler.batches(whole, 0):
        edges = _originals(batch, whole)[batch.graph.edge_index]
        edges = edges[:, edges[0] != edges[1]]  # a self-loop may stand in for neighbours that were left out
        require(set(map(tuple, edges.T.tolist())) <= known, "A batch has an edge that the graph lacks. Renumber them.")


def edge_features(config: Config) -> None:
    """Sampled edges keep their features."""
    if config.data.level == GRAPH_LEVEL:
        raise NotApplicable("Whole graphs keep their edges.")
    trainer = small_trainer(config, edge_dim=EDGE_FEATURES)
    whole, remedy = trainer.batch, "Try graph.subgraph or graph.around, or give Graph the edges' rows of edge_attr."
    for batch in trainer.sampler.batches(whole, 0):
        edges = _originals(batch, whole)[batch.graph.edge_index]
        require_edge_features(whole.graph, edges, batch.graph.edge_attr, remedy)


def follows_seed(config: Config) -> None:
    """A seed gives the same batches."""
    sampler, whole = _sampler(config)
    first, _, again = ([_originals(b, whole).tolist() for b in sampler.batches(whole, seed)] for seed in (1, 2, 1))
    require(first == again, "One seed gives different batches, so a run could not resume. Draw from that seed alone.")
    require(len(first) <= sampler.steps, f"It gives {len(first)} batches, and its steps says {sampler.steps}.")


def covers_training_nodes(config: Config) -> None:
    """30 epochs draw every training node."""
    sampler, whole = _sampler(config)
    batches = (batch for seed in range(_EPOCHS) for batch in sampler.batches(whole, seed))
    missed = set(whole.nodes.tolist()).difference(*(_originals(b, whole)[b.nodes].tolist() for b in batches))
    require(not missed, f"In {_EPOCHS} epochs, {len(missed)} of {len(whole.nodes)} training nodes were never drawn.")


def inputs_unmodified(config: Config) -> None:
    """The whole batch stays as it was."""
    sampler, whole = _sampler(config)
    with unchanged({**tensors_of(whole.graph), "nodes": whole.nodes, "y": whole.y, "env": whole.env}):
        list(sampler.batches(whole, 0))


def _sampler(config: Config) -> tuple[Sampler, Batch]:
    trainer = small_trainer(config)
    return trainer.sampler, trainer.batch


def _originals(batch: Batch, whole: Batch) -> torch.Tensor:
    same = (batch.graph.x.unsqueeze(1) == whole.graph.x).all(dim=2)
    require(same.any(dim=1).all(), "A batch has features that no node has.")
    return same.int().argmax(dim=1)
