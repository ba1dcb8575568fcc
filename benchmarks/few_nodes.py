"""Ten new nodes on synthetic graphs of two sizes, and how well stored states agree with a fit's exact values.

    python benchmarks/few_nodes.py --dataset_root DIR --threads 2

The agreement is measured on real graphs, whose last nodes are taken away and come back ten at a time.
"""

import logging
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from suites import parser_of
from torch_geometric.data import Data

import good_backbones
from good_backbones.config import resolve_flags
from good_backbones.data import distinct_edges
from good_backbones.data.loading import load_dataset

NEW, FEATURES, DEGREE, HELD_BACK = 10, 32, 10, 200


def median_ms(call: Callable[[int], object], repeats: int) -> float:
    """Without the first call, which builds the indices."""
    times = []
    for index in range(repeats + 1):
        start = time.perf_counter()
        call(index)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[1:])


def timings(nodes: int, out: Path, threads: int | None) -> None:
    rng = np.random.default_rng(0)
    x = torch.randn(nodes, FEATURES)
    edges = distinct_edges(rng.integers(nodes, size=(2, nodes * DEGREE // 2)), symmetric=True, loops=False)
    data = Data(x, torch.from_numpy(edges), y=x[:, :4].argmax(dim=1))
    run = good_backbones.run(dataset=data, max_epoch=1, out=out, threads=threads)
    model = good_backbones.load(run.runs[0].dir, trained_on=data, threads=threads)

    def new(seed: int) -> tuple:
        own = np.random.default_rng(seed)
        ends = nodes + np.arange(NEW).repeat(DEGREE), own.integers(nodes, size=NEW * DEGREE)
        return own.normal(size=(NEW, FEATURES)), np.stack(ends)

    few, table = (
        median_ms(lambda seed, call=call: call(new(seed)), 15) for call in (model.predict_proba, model.predict)
    )
    whole = median_ms(lambda _: model.predict_proba(), 1)
    print(
        f"{nodes:,} nodes: {few:.1f} ms for ten, {table:.0f} ms with the estimate, {whole:,.0f} ms for all", flush=True
    )


def agreement(name: str, flags: dict) -> None:
    (graph,) = load_dataset(resolve_flags({"dataset": name, **flags})).graphs
    count, x = graph.num_nodes - HELD_BACK, torch.tensor(graph.x.toarray() if hasattr(graph.x, "toarray") else graph.x)
    edges = torch.tensor(graph.edge_index)
    known = Data(x[:count], edges[:, (edges < count).all(dim=0)], y=torch.tensor(graph.y[:count]))
    folder = good_backbones.fit(dataset=known, out=flags["out"], threads=flags["threads"]).runs[0].dir
    batches = []
    for start in range(count, graph.num_nodes, NEW):
        is_new = (edges >= start) & (edges < start + NEW)
        own = (edges - is_new * (start - count))[:, is_new.any(dim=0) & (is_new | (edges < count)).all(dim=0)]
        batches.append((x[start : start + NEW], own))
    models = [good_backbones.load(folder, stored_states=one, threads=flags["threads"]) for one in (False, True)]
    exact, stored = (np.concatenate(list(map(model.predict_proba, batches))) for model in models)
    slow, quick = (median_ms(lambda at, model=model: model.predict_proba(batches[at]), 10) for model in models)
    print(
        f"{name}: {np.mean(exact.argmax(1) == stored.argmax(1)):.1%} get the same class, probabilities differ by "
        f"{np.abs(exact - stored).max(axis=1).mean():.4f} on average. Ten take {quick:.0f} ms, not {slow:.0f}"
    )


def main() -> None:
    given = parser_of(__doc__).parse_args()
    logging.disable(logging.WARNING)
    for nodes in (10_000, 1_000_000):
        timings(nodes, Path(given.out), given.threads)
    for name in ("CoraML", "PubMed"):
        agreement(name, {key: getattr(given, key) for key in ("dataset_root", "offline", "threads", "out")})


if __name__ == "__main__":
    main()
