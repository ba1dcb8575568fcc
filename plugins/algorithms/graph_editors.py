"""EERM's graph editors: they flip edges into each node, and learn to make the views' risks differ."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn

from good_backbones import Graph, UsageError

DENSE_LIMIT_BYTES = 8 << 30
_BYTES_PER_SCORE = 16  # the score, its gradient and Adam's two moments
_BASELINE_MEMORY = 0.9


class Editor(nn.Module):
    """For one view of one graph: a score for each node and each source whose edge into it may be flipped."""

    sources: Tensor | None
    prior: Tensor | None

    def __init__(self, graph: Graph, first: int, size: int, candidates: int | None) -> None:
        """The graph is nodes `first` to `first + size`. Without `candidates`, each other node is a possible source."""
        super().__init__()
        self.first = first
        width = size - 1 if candidates is None else min(candidates, size - 1)
        sources, prior = (None, None) if width == size - 1 else _candidates(graph, first, size, width)
        self.register_buffer("sources", sources)
        self.register_buffer("prior", prior)
        self.scores = nn.Parameter(torch.zeros(size, width, device=graph.device))

    def draw(self, flips: int) -> Tensor:
        """For each node, `flips` columns of the scores, drawn in order and without replacement."""
        logits = self._logits().detach()
        gumbel = -torch.rand_like(logits).clamp_min_(1e-20).log_().neg_().log_()
        return (logits + gumbel).topk(flips, dim=1).indices

    def log_probability(self, drawn: Tensor) -> Tensor:
        """Of the whole draw: each choice is a softmax over what the earlier ones left."""
        logits = self._logits()
        chosen = logits.gather(1, drawn)
        never_chosen = logits.scatter(1, drawn, torch.finfo(logits.dtype).min).logsumexp(dim=1, keepdim=True)
        left = torch.cat([never_chosen, chosen.flip(1)], dim=1).logcumsumexp(dim=1)[:, 1:]
        return chosen.sum() - left.sum()

    def edges(self, drawn: Tensor) -> Tensor:
        """`[2, nodes × flips]`: the edges that the draw flips."""
        target = torch.arange(len(drawn), device=drawn.device).unsqueeze(1).expand_as(drawn)
        source = drawn + (drawn >= target) if self.sources is None else self.sources.gather(1, drawn).long()
        return torch.stack([source.flatten(), target.flatten()]) + self.first

    def _logits(self) -> Tensor:
        return self.scores if self.prior is None else self.scores + self.prior


class Editors(nn.Module):
    """One `Editor` for each view and training graph, trained by REINFORCE to raise the variance of the views' risks."""

    baseline: Tensor
    updates: Tensor

    def __init__(self, views: int, steps: int, flips: int, lr: float, candidates: int | None) -> None:
        super().__init__()
        if views < 2:
            raise UsageError(f"EERM needs two views or more to take a variance over, and K is {views}.")
        if candidates is not None and candidates < 2 * flips:
            raise UsageError(f"{flips} flips per node need ood.candidates of {2 * flips} or more.")
        self.views, self.steps, self.flips, self.lr, self.candidates = views, steps, flips, lr, candidates

    def attach(self, graph: Graph, graph_sizes: Sequence[int] | None = None) -> None:
        """Build the editors for `graph`, which is one graph or several of the given sizes."""
        sizes = list(graph_sizes or [graph.num_nodes])
        if min(sizes) <= self.flips:
            raise UsageError(f"EERM cannot flip {self.flips} edges per node in a graph of {min(sizes)} nodes.")
        needed = _BYTES_PER_SCORE * self.views * sum(size**2 for size in sizes)
        if self.candidates is None and needed > DENSE_LIMIT_BYTES:
            raise UsageError(
                f"EERM's dense editor would take {needed / 2**30:.1f} GiB for {graph.num_nodes:,} nodes, and the limit "
                f"is {DENSE_LIMIT_BYTES >> 30} GiB. Use the sparse one: --set ood.editor=sparse."
            )
        self.num_graphs = len(sizes)
        spans = list(zip(accumulate(sizes, initial=0), sizes, strict=False))
        self.editors = nn.ModuleList(Editor(graph, *span, self.candidates) for span in spans * self.views)
        self.register_buffer("baseline", torch.zeros((), device=graph.device))
        self.register_buffer("updates", torch.zeros((), device=graph.device))
        # The variances are tiny numbers, and with the usual epsilon Adam would hardly move.
        self.optimizer = torch.optim.Adam(self.parameters(), lr=self.lr, eps=1e-16)

    def explore(self, graph: Graph, risk: Callable[[Graph], Tensor]) -> Tensor:
        """Take the editors' steps. Return the risks of the last step's views, with the network's gradients."""
        editors: list[Editor] = list(self.editors)  # type: ignore[arg-type]
        for step in range(self.steps):
            draws = [editor.draw(self.flips) for editor in editors]
            flipped = [editor.edges(drawn) for editor, drawn in zip(editors, draws, strict=True)]
            by_view = [flipped[start : start + self.num_graphs] for start in range(0, len(flipped), self.num_graphs)]
            with torch.set_grad_enabled(step == self.steps - 1):
                risks = torch.stack([risk(view) for view in _views(graph, [torch.cat(one, dim=1) for one in by_view])])
            advantage = self._advantage(risks.detach().var())
            for editor, drawn in zip(editors, draws, strict=True):
                (-advantage * editor.log_probability(drawn)).backward()
            self.optimizer.step()
            self.optimizer.zero_grad()
        return risks

    def get_extra_state(self) -> Any:
        return self.optimizer.state_dict()

    def set_extra_state(self, state: Any) -> None:
        self.optimizer.load_state_dict(state)

    def _advantage(self, reward: Tensor) -> Tensor:
        """The reward less a running mean of the earlier ones, which cuts the noise and adds no bias."""
        reward = reward.to(self.baseline.dtype)
        advantage = (reward - self.baseline) * (self.updates > 0)
        self.updates += 1
        self.baseline.lerp_(reward, (1 / self.updates).clamp_min(1 - _BASELINE_MEMORY))
        return advantage


def flip_edges(graph: Graph, flipped: Tensor) -> Graph:
    """Remove those of the distinct edges `flipped` that the graph has, and add the others: weight 1, features 0."""
    return next(_views(graph, [flipped], new_loops=True))


def _views(graph: Graph, flips: Sequence[Tensor], new_loops: bool = False) -> Iterator[Graph]:
    """`flip_edges` for each. Their sizes are read together, so that a GPU waits once."""
    masks = [_staying(graph, flipped) for flipped in flips]
    sizes = torch.stack([stays.sum() for _, stays in masks]).tolist()
    for (flipped, stays), size in zip(masks, sizes, strict=True):
        kept = stays.nonzero()[:, 0] if stays.is_cpu else (~stays).byte().argsort(stable=True)[:size]
        weight, attr = graph.edge_weight, graph.edge_attr
        weight = None if weight is None else torch.cat([weight, weight.new_ones(flipped.shape[1])])[kept]
        attr = None if attr is None else torch.cat([attr, attr.new_zeros(flipped.shape[1], graph.edge_dim)])[kept]
        yield graph.with_edges(torch.cat([graph.edge_index, flipped], dim=1)[:, kept], weight, new_loops, attr)


def _staying(graph: Graph, flipped: Tensor) -> tuple[Tensor, Tensor]:
    """`flipped` in order, and which of the graph's edges and then of those are in the view."""
    count = graph.num_nodes
    keys, order = (flipped[1] * count + flipped[0]).sort()
    present = graph.cached("edge keys", lambda: graph.edge_index[1] * count + graph.edge_index[0])
    position = torch.searchsorted(keys, present).clamp_max(len(keys) - 1)
    removed = keys[position] == present
    is_new = torch.zeros_like(keys).index_add_(0, position, removed.long()) == 0
    return flipped[:, order], torch.cat([~removed, is_new])


def _candidates(graph: Graph, first: int, size: int, width: int) -> tuple[Tensor, Tensor]:
    """Distinct sources for each node: random ones, and in up to a quarter of the places some of its in-neighbours.

    The prior gives each in-neighbour its chance under the dense editor, so that both start with the same edits.
    """
    device = graph.device
    target = torch.arange(size, device=device).unsqueeze(1)
    steps = torch.randperm(size - 1, device=device)[:width] + torch.randint(size - 1, (size, 1), device=device)
    sources = (target + 1 + steps % (size - 1)) % size
    prior = torch.zeros(size, width, device=device)

    incoming = graph.adjacency.structure
    starts = incoming.rowptr[first : first + size].long().unsqueeze(1)
    degrees = incoming.rowptr[first + 1 : first + size + 1].unsqueeze(1) - starts
    start_at = torch.randint(2**31, (size, 1), device=device)
    places = width // 4 if graph.num_edges else 0
    for place in range(places):
        entry = (starts + (start_at + place) % degrees.clamp_min(1)).clamp_max(graph.num_edges - 1)
        neighbour = incoming.col[entry].long() - first
        fits = (place < degrees) & (neighbour != target) & (neighbour != sources).all(dim=1, keepdim=True)
        sources[:, place] = torch.where(fits, neighbour, sources[:, place : place + 1])[:, 0]
        stands_for = (degrees / places).clamp_min(1)
        prior[:, place] = torch.where(fits, stands_for.log() + math.log(width / (size - 1)), 0)[:, 0]
    return sources.int(), prior
