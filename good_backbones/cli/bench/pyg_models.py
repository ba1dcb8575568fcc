"""DGAT, GCN and GAT written the usual way with PyG. Each takes `edge_index`, or the sparse matrix of `sparse_input`."""

import math
from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn import GATConv, GCNConv, MessagePassing
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import softmax

Weights = Mapping[str, Tensor]


class _Hop(MessagePassing):
    def forward(self, x: Tensor, edge_index: Tensor, weight: Tensor) -> Tensor:
        return self.propagate(edge_index, x=x, weight=weight)

    def message(self, x_j: Tensor, weight: Tensor) -> Tensor:
        return weight.unsqueeze(1) * x_j


class DGAT(nn.Module):
    def __init__(
        self, features: int, classes: int, options: Mapping[str, Any], sparse: bool, norm: bool = True
    ) -> None:
        super().__init__()
        self.options, self.sparse = options, sparse
        width, heads = options["hidden_channels"], options["heads"]
        self.first = nn.Linear(features, width, bias=not norm)
        self.norm = nn.BatchNorm1d(width) if norm else nn.Identity()
        self.second = nn.Linear(width, classes)
        self.vectors = nn.Parameter(torch.empty(2, heads, math.ceil(width / heads)))
        self.project = nn.Linear(width, self.vectors[0].numel(), bias=False)
        self.hop = _Hop()

    def forward(self, x: Tensor, edges: Tensor, fixed: Tensor | None = None) -> Tensor:
        """With `fixed`, the edges and these weights are what `gcn_norm` gave."""
        beta, gamma = self.options["beta"], self.options["gamma"]
        x = F.dropout(x, self.options.get("input_dropout", 0.0), self.training)
        initial = F.dropout(self.norm(self.first(x)).relu(), self.options["dropout"], self.training)
        if self.sparse:
            source, fixed = edges.col_indices(), edges.values()
            target = torch.repeat_interleave(edges.crow_indices().diff())
        else:
            edges, fixed = gcn_norm(edges, num_nodes=len(x)) if fixed is None else (edges, fixed)
            source, target = edges
        projected = self.project(initial).view(len(x), *self.vectors.shape[1:])
        scores = (projected * self.vectors[0]).sum(-1)[source] + (projected * self.vectors[1]).sum(-1)[target]
        attention = softmax(F.leaky_relu(scores, 0.2), target, num_nodes=len(x)).mean(dim=1)
        weight = (1 - gamma) * attention + gamma * fixed
        state = start = self.second(initial)
        for _ in range(self.options["num_layers"]):
            moved = _SparseHop.apply(weight, state, edges) if self.sparse else self.hop(state, edges, weight)
            state = (1 - beta) * moved + beta * start
        return state

    def copy_weights(self, ours: Weights) -> None:
        copied = {f"{name}.weight": ours[f"{name}.weight"].T for name in ("first", "second")}
        attention = {"project.weight": ours["attention.linear.weight"].T, "vectors": ours["attention.vectors"]}
        norm = _renamed(ours, "finish.norm.", "norm.") | _renamed(ours, "finish.bias", "first.bias")
        self.load_state_dict({**copied, **attention, **norm, "second.bias": ours["second.bias"]})


class _SparseHop(torch.autograd.Function):
    """torch's own CSR kernels. Autograd's gradient for a CSR matrix's values would go through an N × N matrix."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, x: Tensor, pattern: Tensor) -> Tensor:
        ctx.matrix = torch.sparse_csr_tensor(pattern.crow_indices(), pattern.col_indices(), weight, pattern.shape)
        ctx.save_for_backward(x)
        return ctx.matrix @ x

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        grad_weight = torch.sparse.sampled_addmm(ctx.matrix, grad, ctx.saved_tensors[0].T, beta=0).values()
        return grad_weight, ctx.matrix.t() @ grad, None


class GCN(nn.Module):
    def __init__(self, features: int, classes: int, options: Mapping[str, Any], sparse: bool) -> None:
        super().__init__()
        width, self.dropout = options["hidden_channels"], options["dropout"]
        self.convs = nn.ModuleList(GCNConv(size, width, normalize=not sparse, bias=False) for size in (features, width))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in self.convs)
        self.head = nn.Linear(width, classes)

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        x = F.dropout(self.norms[0](self.convs[0](x, edges)).relu(), self.dropout, self.training)
        return self.head(F.dropout(self.norms[1](self.convs[1](x, edges)), self.dropout, self.training))

    def copy_weights(self, ours: Weights) -> None:
        state = {"head.weight": ours["head.weight"].T, "head.bias": ours["head.bias"]}
        for index in range(2):
            state[f"convs.{index}.lin.weight"] = ours[f"layers.{index}.linear.weight"].T
            state.update(_renamed(ours, f"finishes.{index}.norm.", f"norms.{index}."))
        self.load_state_dict(state)


class GAT(nn.Module):
    def __init__(self, features: int, classes: int, options: Mapping[str, Any], sparse: bool) -> None:
        super().__init__()
        width, heads, self.dropout = options["hidden_channels"], options["heads"], options["dropout"]
        self.hidden = GATConv(features, width // heads, heads, bias=False, add_self_loops=not sparse)
        self.norm = nn.BatchNorm1d(width)
        self.output = GATConv(width, classes, add_self_loops=not sparse)

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        return self.output(F.dropout(self.norm(self.hidden(x, edges)).relu(), self.dropout, self.training), edges)

    def copy_weights(self, ours: Weights) -> None:
        self.norm.load_state_dict(_renamed(ours, "finishes.0.norm.", ""))
        self.output.bias.data.copy_(ours["finishes.1.bias"])
        for index, conv in enumerate((self.hidden, self.output)):
            linear = getattr(conv, "lin", None) or conv.lin_src  # its name before PyG 2.5
            linear.weight.data.copy_(ours[f"layers.{index}.attention.linear.weight"].T)
            conv.att_src.data[0], conv.att_dst.data[0] = ours[f"layers.{index}.attention.vectors"]


MODELS: dict[str, type[DGAT | GCN | GAT]] = {"DGAT": DGAT, "GCN": GCN, "GAT": GAT}


def sparse_input(edge_index: Tensor, num_nodes: int) -> Tensor:
    """Â as a CSR matrix, normalised once."""
    looped, weight = gcn_norm(edge_index, num_nodes=num_nodes)
    return torch.sparse_coo_tensor(looped.flip(0), weight, (num_nodes, num_nodes)).coalesce().to_sparse_csr()


def _renamed(weights: Weights, old: str, new: str) -> dict[str, Tensor]:
    return {new + name.removeprefix(old): value for name, value in weights.items() if name.startswith(old)}
