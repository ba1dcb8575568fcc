from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from good_backbones import Algorithm, Batch, Graph, Run
from good_backbones.api.options import Count, NonNegative

from .kernel_mean_matching import matching_weights

_MOMENTS = 5


class SRGNN(Algorithm):
    """Reweights the training nodes and moves their features toward unlabelled validation nodes (Zhu et al. 2021)."""

    sees_validation_nodes = True
    seed: Tensor

    def __init__(self, ood_param: NonNegative = 1e-4, max_matched: Count = 256) -> None:
        super().__init__()
        self.strength = ood_param
        self.max_matched = max_matched
        # The matching has a stream of its own, so that a resumed run finds the same weights.
        self.register_buffer("seed", torch.randint(2**31, ()))
        self._weights: WeakKeyDictionary[Batch, Tensor] = WeakKeyDictionary()

    def losses(self, run: Run, batch: Batch, progress: float) -> dict[str, Tensor]:
        logits, features = run(batch.graph)
        losses = batch.losses(logits)
        if batch.reference is None:  # a sampled batch without validation nodes
            return {"task": losses.mean()}
        if batch not in self._weights:
            self._weights[batch] = torch.from_numpy(self._match(batch)).to(losses)
        graph, nodes = batch.reference
        reference_features = features if graph is batch.graph else run(graph).features
        distances = [
            central_moment_discrepancy(
                features.index_select(0, batch.nodes[members]),
                reference_features.index_select(
                    0, nodes[torch.randperm(len(nodes), device=nodes.device)[: len(members)]]
                ),
            )
            for members in batch.members
            if len(members) > 1
        ]
        terms = {"task": (self._weights[batch] * losses).mean()}
        return {**terms, "cmd": self.strength * torch.stack(distances).mean()} if distances else terms

    def _match(self, batch: Batch) -> np.ndarray:
        assert batch.reference is not None
        rng = np.random.default_rng(int(self.seed))
        rows, reference = _adjacency_rows(batch.graph, batch.nodes), _adjacency_rows(*batch.reference)
        if batch.reference.graph is not batch.graph:  # two graphs share no neighbours
            both = sp.block_diag([rows, reference], format="csr")
            rows, reference = both[: rows.shape[0]], both[rows.shape[0] :]
        y = batch.y.cpu().numpy()
        weights = np.ones(len(y))
        for members in batch.members:
            shuffled = rng.permutation(members.cpu().numpy())
            for part in np.array_split(shuffled, -(-len(shuffled) // self.max_matched)):
                sample = rng.permutation(reference.shape[0])[: len(part)]
                weights[part] = matching_weights(rows[part], reference[sample], y[part])
        return weights


def central_moment_discrepancy(first: Tensor, second: Tensor) -> Tensor:
    """The distance between the means, plus those between the element-wise central moments of order 2 to 5."""
    return (_moments(first) - _moments(second)).norm(dim=1).sum()


def _moments(x: Tensor) -> Tensor:
    moments = [x.mean(dim=0)]
    power = centred = x - moments[0]
    for _ in range(2, _MOMENTS + 1):
        power = power * centred
        moments.append(power.mean(dim=0))
    return torch.stack(moments)


def _adjacency_rows(graph: Graph, nodes: Tensor) -> sp.csr_matrix:
    source, target = graph.edge_index.cpu().numpy()
    adjacency = sp.csr_matrix((np.ones(len(source)), (source, target)), shape=(graph.num_nodes,) * 2)
    return adjacency[nodes.cpu().numpy()]
