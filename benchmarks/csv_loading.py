"""Time and memory of loading a synthetic graph from CSV, at several sizes.

    python benchmarks/csv_loading.py [--nodes 250000 500000 1000000] [--features 16] [--weights] [--semicolons]

Each size is written to a temporary folder and loaded in a fresh process, as `goodb run --domain year` loads it.
A second process then reads it from the cache.
"""

import argparse
import json
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

EDGES_PER_NODE = 10


def write_graph(folder: Path, nodes: int, options: argparse.Namespace) -> None:
    """Text ids in random order and uniformly random edges, so that no look-up finds its node in a cache."""
    import pandas as pd

    rng = np.random.default_rng(0)
    ids = np.array([f"n{number:07d}" for number in rng.permutation(nodes)], object)
    style = {"sep": ";", "decimal": ","} if options.semicolons else {}
    table = {
        "id": ids,
        "label": rng.choice(["biology", "chemistry", "physics"], nodes),
        "year": rng.integers(2000, 2025, nodes),
        "venue": rng.choice([f"venue {letter}" for letter in "ABCDEFGHIJ"], nodes),
        **{f"f{index}": rng.normal(size=nodes).round(5) for index in range(options.features)},
    }
    pd.DataFrame(table).to_csv(folder / "nodes.csv", index=False, **style)
    source, target = rng.integers(nodes, size=(2, nodes * EDGES_PER_NODE))
    # The weight follows from the two ends, since a pair that is drawn twice must agree with itself.
    weight = {"weight": (1 + (source + target) % 399) / 100} if options.weights else {}
    edges = pd.DataFrame({"source": ids[source], "target": ids[target], **weight})
    edges.to_csv(folder / "edges.csv", index=False, **style)


def load_graph(folder: Path) -> dict[str, float]:
    start = time.perf_counter()
    from good_backbones.config import resolve_flags
    from good_backbones.data.loading import load_dataset

    load_dataset(resolve_flags({"dataset": folder, "domain": "year", "offline": True}))
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return {
        "cpu_s": round(usage.ru_utime + usage.ru_stime, 1),
        "wall_s": round(time.perf_counter() - start, 1),
        "peak_gb": round(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9, 2),
    }


def in_fresh_process(function: Any, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, nargs="+", default=[250_000, 500_000, 1_000_000])
    parser.add_argument("--features", type=int, default=16, help="columns of numbers")
    parser.add_argument("--weights", action="store_true", help="give the edges a weight column")
    parser.add_argument("--semicolons", action="store_true", help="write semicolons and decimal commas")
    options = parser.parse_args()
    for nodes in options.nodes:
        with tempfile.TemporaryDirectory() as name, tempfile.TemporaryDirectory() as cache:
            folder, os.environ["GOODB_CACHE"] = Path(name), cache
            in_fresh_process(write_graph, folder, nodes, options)
            megabytes = round(sum(file.stat().st_size for file in folder.iterdir()) / 1e6)
            sizes = {"nodes": nodes, "edges": nodes * EDGES_PER_NODE, "files_mb": megabytes}
            for read in ("first", "cached"):
                print(json.dumps({**sizes, "read": read, **in_fresh_process(load_graph, folder)}), flush=True)


if __name__ == "__main__":
    main()
