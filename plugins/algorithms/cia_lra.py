"""Wang, Wang, Wang and Ying: Dissecting the Failure of Invariant Learning on Graphs. NeurIPS 2024."""

from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from sklearn.preprocessing import normalize
from torch import Tensor

from good_backbones import Algorithm, Batch, Run
from good_backbones.api.options import Count, Few, NonNegative

_LEAST_WEIGHT = 0.1
_REACHED_AT_ONCE = 1 << 20
_ROUNDING = 1e-12


class LocalizedCIA(Algorithm):
    """Pulls together nearby nodes of one class whose neighbours' labels differ (Wang et al. 2024)."""

    seed: Tensor

    def __init__(
        self, ood_param: NonNegative = 0.01, hops: Few = 3, label_hops: Few = 2, max_pairs: Count = 100_000
    ) -> None:
        super().__init__()
        self.strength, self.hops, self.label_hops, self.max_pairs = ood_param, hops, label_hops, max_pairs
        self.register_buffer("seed", torch.randint(2**31, ()))  # so that a resumed run finds the same pairs
        self._pairs: WeakKeyDictionary[Batch, list[Tensor]] = WeakKeyDictionary()

    def losses(self, run: Run, batch: Batch, progress: float) -> dict[str, Tensor]:
        logits, features = run(batch.graph)
        if batch not in self._pairs:
            self._pairs[batch] = [torch.tensor(column).to(logits.device) for column in self._weighted_pairs(batch)]
        first, second, weight = self._pairs[batch]
        distances = (features.index_select(0, first) - features.index_select(0, second)).norm(dim=1)
        penalty = (weight.to(distances) * distances).sum() / max(len(weight), 1)
        return {"task": batch.losses(logits).mean(), "cia_lra": self.strength * penalty}

    def _weighted_pairs(self, batch: Batch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        count, nodes = batch.graph.num_nodes, batch.nodes.cpu().numpy()
        source, target = batch.graph.edge_index.cpu().numpy()
        adjacency = sp.csr_matrix((np.ones(len(source)), (target, source)), shape=(count, count)) + sp.eye(count) > 0
        label = np.full(count, -1)
        label[nodes] = batch.y.cpu().numpy()
        mix, mean = label[:, None] == np.arange(batch.task.num_classes), normalize(adjacency.astype(float), "l1")
        for _ in range(self.label_hops):
            mix = mean @ mix  # R = PᴸY, from the training labels alone
        first, second, distance = self._near_pairs(adjacency, nodes, label)
        difference = np.abs(mix[first] - mix[second])
        own = difference[np.arange(len(first)), label[first]]
        raw = pd.Series(difference.sum(axis=1) / (distance * np.where(own < _ROUNDING, 1, own)))
        low, high = (raw.groupby(label[first]).transform(bound) for bound in ("min", "max"))
        weight = ((raw - low) / (high - low).clip(lower=_ROUNDING)).to_numpy()
        kept = weight > _LEAST_WEIGHT
        return first[kept], second[kept], weight[kept]

    def _near_pairs(self, adjacency: sp.csr_matrix, nodes: np.ndarray, label: np.ndarray) -> np.ndarray:
        """Ordered pairs of one class and their distance: from random nodes, until there are `max_pairs`."""
        rng, found = np.random.default_rng(int(self.seed)), []
        step = max(_REACHED_AT_ONCE // len(label), 1)
        for starts in np.split(rng.permutation(nodes), range(step, len(nodes), step)):
            reached = sp.csr_matrix(
                (np.ones(len(starts), bool), (range(len(starts)), starts)), (len(starts), len(label))
            )
            for distance in range(1, self.hops + 1):
                before, reached = reached, reached @ adjacency
                row, second = (reached > before).nonzero()
                found.append(
                    np.stack([starts[row], second, np.full_like(row, distance)])[:, label[starts[row]] == label[second]]
                )
            if sum(part.shape[1] for part in found) >= self.max_pairs:
                break
        return rng.permutation(np.hstack(found), axis=1)[:, : self.max_pairs]
