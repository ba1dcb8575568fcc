"""Our neighbour sampler beside PyG's NeighborLoader, which needs pyg_lib or torch_sparse.

    python benchmarks/neighbor_sampler.py
    python benchmarks/neighbor_sampler.py --graph 200000:14 --batches 20

Both sides draw from the same synthetic graph in one process, and gather each batch's features. Set-up runs from the
edge list to the first batch, after a small graph has loaded the code. The rate is the median of alternating turns.
"""

import argparse
import statistics
import time
from itertools import count, islice

import torch
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader

from good_backbones import Batch, Graph, Task
from good_backbones.registry import catalogue

FEATURES, CLASSES, ENVIRONMENTS, BATCH_SIZE, FANOUT = 100, 8, 3, 1024, [15, 10]


def synthetic(nodes, degree):
    options = {"nodes": nodes, "degree": degree, "features": FEATURES, "classes": CLASSES}
    (data,) = catalogue().get("dataset", "SpuriousSBM").build(options).graphs
    x, edge_index, y, train = map(torch.from_numpy, (data.x, data.edge_index, data.y, data.masks["train"]))
    return Data(x=x, edge_index=edge_index, y=y), train.nonzero()[:, 0]


def ours(data, train):
    whole = Batch(Graph(data.x, data.edge_index), Task(CLASSES), train, data.y[train], train % ENVIRONMENTS)
    sampler = catalogue().get("sampler", "neighbor").build({"train_bs": BATCH_SIZE, "fanout": FANOUT})
    for seed in count():
        for batch in sampler.batches(whole, seed):
            yield len(batch.graph.x), batch.graph.edge_index.shape[1]


def pyg(data, train):
    loader = NeighborLoader(data, FANOUT, input_nodes=train, batch_size=BATCH_SIZE, shuffle=True)
    while True:
        for batch in loader:
            yield len(batch.x), batch.edge_index.shape[1]


SIDES = {"Ours": ours, "NeighborLoader": pyg}


def timed(batches, number):
    start = time.perf_counter()
    sizes = list(islice(batches, number))
    return time.perf_counter() - start, sizes


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--graph", nargs="+", default=["200000:14", "500000:50"], help="nodes:degree")
    parser.add_argument("--batches", type=int, default=50, help="in a turn")
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    for side in SIDES.values():
        next(side(*synthetic(2000, 10)))

    print("| Nodes | Degree | Sampler | Set-up, s | Batches per second | Nodes per batch | Edges per batch |")
    print("|--:|--:|---|--:|--:|--:|--:|")
    for nodes, degree in (map(int, graph.split(":")) for graph in arguments.graph):
        graph = synthetic(nodes, degree)
        streams = {name: side(*graph) for name, side in SIDES.items()}
        set_up = {name: timed(batches, 1)[0] for name, batches in streams.items()}
        turns = [{name: timed(one, arguments.batches) for name, one in streams.items()} for _ in range(arguments.turns)]
        for name in SIDES:
            rate = arguments.batches / statistics.median(turn[name][0] for turn in turns)
            sizes = zip(*(size for turn in turns for size in turn[name][1]), strict=True)
            means = " | ".join(f"{statistics.fmean(values):,.0f}" for values in sizes)
            print(f"| {nodes:,} | {degree} | {name} | {set_up[name]:.2f} | {rate:.1f} | {means} |", flush=True)


if __name__ == "__main__":
    main()
