"""Liu, Fang, Zhang, Gu, Zhou, Wang and Bu: Rethinking Propagation for Unsupervised Graph Domain Adaptation.
AAAI 2024."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from good_backbones import Adaptation, Batch, Graph, Output, Predictor, Target
from good_backbones.api.options import Count, DropRate, Few, NonNegative, Positive
from good_backbones.nn import Finish, Linear, State

from .fine_tuning import descend
from .mmd import mmd


class A2GNN(Adaptation):
    """Trains a network of its own that propagates on the target only, and aligns the two by MMD (Liu et al. 2024)."""

    needs_source = True

    def __init__(
        self,
        weight: NonNegative = 10.0,
        hops: Few = 10,
        layers: Few = 2,
        width: Count = 128,
        dropout: DropRate = 0.5,
        steps: Count = 200,
        lr: Positive = 0.01,
        weight_decay: NonNegative = 0.005,
        sample: Count = 1000,
        draws: Few = 5,
    ) -> None:
        self.weight, self.hops, self.widths, self.dropout = weight, hops, [width] * layers, dropout
        self.steps, self.lr, self.weight_decay, self.sample, self.draws = steps, lr, weight_decay, sample, draws

    def adapt(self, predictor: Predictor, target: Target, source: Batch | None) -> Predictor:
        assert source is not None
        network = Asymmetric(predictor, [source.graph.features.shape[1], *self.widths], self.hops, self.dropout)
        network.to(source.graph.features.stored)

        draws = self.draws if max(len(source.nodes), len(target.nodes)) > self.sample else 1

        def drawn(states: Tensor, nodes: Tensor) -> Tensor:
            """A side that is no larger than a sample is taken whole."""
            if len(nodes) <= self.sample:
                return states.index_select(0, nodes).expand(draws, -1, -1)
            rows = nodes[torch.randint(len(nodes), (draws * self.sample,), device=nodes.device)]
            return states.index_select(0, rows).unflatten(0, (draws, -1))

        def loss() -> Tensor:
            ours, theirs = network.encode(source.graph, 0), network.encode(target.graph, self.hops)
            distance = sum(map(mmd, drawn(ours, source.nodes), drawn(theirs, target.nodes))) / draws
            return source.losses(network.classify(ours, source.graph)).mean() + self.weight * distance

        descend(loss, network.parameters(), self.steps, self.lr, self.weight_decay)
        return network.eval()


class Asymmetric(Predictor):
    """Each layer is ReLU(Âᵏ X W + b), where k is 0 on the source. The classifier takes one hop."""

    def __init__(self, like: Predictor, widths: list[int], hops: int, dropout: float) -> None:
        super().__init__(like)
        self.calibration = like.calibration._replace(temperature=1.0)  # the trained model's does not fit this one
        self.hops = hops
        self.layers = nn.ModuleList(Linear(before, after, glorot=True) for before, after in pairwise(widths))
        self.finishes = nn.ModuleList(Finish(width, dropout=dropout) for width in widths[1:])
        self.classifier = Linear(widths[-1], like.task.out_channels, glorot=True)
        self.bias = nn.Parameter(torch.zeros(like.task.out_channels))

    def encode(self, graph: Graph, hops: int) -> Tensor:
        state: State = graph.features
        for layer, finish in zip(self.layers, self.finishes, strict=True):
            product = layer(state)
            for _ in range(hops):
                product = graph.normalized_adjacency @ product
            state = finish(product)
        assert isinstance(state, Tensor)
        return state

    def classify(self, states: Tensor, graph: Graph) -> Tensor:
        return graph.normalized_adjacency @ self.classifier(states) + self.bias

    def forward(self, graph: Graph) -> Output:
        states = self.encode(graph, self.hops)
        return Output(self.classify(states, graph), states)
