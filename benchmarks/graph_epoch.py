"""A training epoch on molecules, beside the same model in PyG and in chemprop, and the cost of predicting many.

    python benchmarks/graph_epoch.py --dataset_root DIR --threads 1 [--chemprop PYTHON] [--molecules 1000000]

Both sides collate their batches and take Adam's steps. Neither is validated. PYTHON is one that has chemprop 2.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import nn
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GINEConv, global_mean_pool

import good_backbones
from good_backbones.config import layer_from_flags, resolve
from good_backbones.evaluation.problem import Problem
from good_backbones.training.trainer import Trainer

REPEATS = 7
Epoch = Callable[[], object]


class Embeddings(nn.ModuleList):
    def __init__(self, codes: list[int], width: int) -> None:
        super().__init__(nn.Embedding(count, width) for count in codes)

    def forward(self, codes: torch.Tensor) -> torch.Tensor:
        return sum(table(column) for table, column in zip(self, codes.T, strict=True))


class PygGINE(nn.Module):
    def __init__(self, layout: dict, width: int) -> None:
        super().__init__()
        self.atoms, self.head = Embeddings(layout["node_codes"], width), nn.Linear(width, 1)
        self.bonds = nn.ModuleList(Embeddings(layout["edge_codes"], width) for _ in range(3))
        self.convs = nn.ModuleList(GINEConv(self._mlp(width)) for _ in range(3))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in range(3))

    @staticmethod
    def _mlp(width: int) -> nn.Module:
        wide = 2 * width
        return nn.Sequential(nn.Linear(width, wide), nn.BatchNorm1d(wide), nn.ReLU(), nn.Linear(wide, width))

    def forward(self, data: Data) -> torch.Tensor:
        h = self.atoms(data.x)
        for index, (bonds, conv, norm) in enumerate(zip(self.bonds, self.convs, self.norms, strict=True)):
            h = norm(conv(h, data.edge_index, bonds(data.edge_attr)))
            h = nn.functional.dropout(h.relu() if index < 2 else h, 0.5)
        return self.head(global_mean_pool(h, data.batch))


def ours(flags: dict, **settings: object) -> tuple[Epoch, Problem]:
    config = resolve(layer_from_flags({**flags, **settings}))
    trainer = Trainer(config, problem := Problem.load(config), 0)
    return lambda: trainer._train(1), problem


def pyg(problem: Problem, width: int) -> Epoch:
    packed, graphs = problem.dataset.packed, []
    for row, y in zip(problem.batch.graph.rows, problem.batch.y, strict=True):
        x = packed.x[slice(*packed.node_starts[row : row + 2])]
        pairs, attr = (one[slice(*packed.edge_starts[row : row + 2])] for one in (packed.edges, packed.edge_attr))
        parts = (x, np.concatenate([pairs, pairs[:, ::-1]]).T, np.concatenate([attr, attr]))
        graphs.append(Data(*(torch.tensor(one, dtype=torch.long) for one in parts), y=y[None]))
    model, loader = PygGINE(packed.layout, width), DataLoader(graphs, 32, shuffle=True)
    optimizer = torch.optim.Adam(model.parameters())

    def epoch() -> None:
        for batch in loader:
            optimizer.zero_grad()
            nn.functional.mse_loss(model(batch), batch.y).backward()
            optimizer.step()

    return epoch


def medians(*epochs: Epoch) -> list[float]:
    """They take turns, so that a busy moment hits all alike. The first round warms up."""

    def seconds(epoch: Epoch) -> float:
        start = time.perf_counter()
        epoch()
        return time.perf_counter() - start

    rounds = [list(map(seconds, epochs)) for _ in range(REPEATS + 1)][1:]
    return list(map(statistics.median, zip(*rounds, strict=True)))


def against_chemprop(flags: dict, python: str, folder: Path) -> None:
    """Its weights go into our network, on its own features. `chemprop_side.py` is the half that runs chemprop."""
    epoch, problem = ours(flags, backbone="DMPNN", train_bs=64)
    pd.DataFrame({"smiles": problem.batch.graph.smiles, "y": problem.batch.y[:, 0]}).to_csv(folder / "train.csv")
    script, threads = Path(__file__).with_name("chemprop_side.py"), str(torch.get_num_threads())
    subprocess.run([python, script, folder, threads, str(REPEATS)], check=True, capture_output=True)
    saved, (seconds,) = torch.load(folder / "chemprop.pt"), medians(epoch)
    graph = good_backbones.Graph(saved["x"], saved["edge_index"], None, saved["edge_attr"], saved["batch"])
    network = resolve(layer_from_flags({**flags, "backbone": "DMPNN"})).backbone
    network = network.component.factory(graph.x.shape[1], 1, edge_dim=graph.edge_dim).eval()
    network.load_state_dict(saved["weights"])
    error = (network(graph)[0] - saved["outputs"]).abs().max()
    print(f"D-MPNN: {seconds:.3f} s, chemprop {saved['seconds']:.3f} s, {saved['seconds'] / seconds:.2f} times as fast")
    print(f"From its weights, the outputs differ by at most {error:.1e}, and spread by {saved['outputs'].std():.2g}")


def predicting(flags: dict, count: int, folder: Path) -> None:
    """Lipophilicity's molecules in random order, each time with an empty cache, in a process of its own."""
    run = good_backbones.run(**{**flags, "dataset": "Lipophilicity"}, backbone="GIN", max_epoch=1, out=folder)
    smiles = good_backbones.predict(run.runs[0].dir, offline=True, dataset_root=flags["dataset_root"])["smiles"]
    for size in (count // 10, count):
        smiles.sample(size, replace=True, random_state=0).to_csv(table := folder / "many.csv", index=False)
        words = ["predict", run.runs[0].dir, "--dataset", table, "--to", folder / "out.csv", "--json"]
        start, cache = time.perf_counter(), {"GOODB_CACHE": str(folder / f"cache{size}")}
        command = [sys.executable, "-m", "good_backbones", *words, "--threads", str(torch.get_num_threads())]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, env={**os.environ, **cache})
        written, usage = json.load(process.stdout)["nodes"], os.wait4(process.pid, 0)[2]
        print(f"{written:,} molecules: {time.perf_counter() - start:.0f} s, {usage.ru_maxrss / 2**20:.2f} GB at most")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dataset_root", default=os.environ.get("GOODB_DATA"))
    parser.add_argument("--dataset", default="ESOL")
    parser.add_argument("--offline", action="store_true")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--widths", type=int, nargs="*", default=[300, 64])
    parser.add_argument("--chemprop")
    parser.add_argument("--molecules", type=int)
    given = parser.parse_args()
    torch.set_num_threads(given.threads)
    flags = {name: getattr(given, name) for name in ("dataset", "dataset_root", "offline")}
    for width in given.widths:
        epoch, problem = ours(flags, backbone="GIN", dim_hidden=width, dropout_rate=0.5, train_bs=32)
        own, other = medians(epoch, pyg(problem, width))
        print(f"GIN of width {width}: {own:.3f} s, PyG {other:.3f} s, {other / own:.2f} times as fast", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        if given.chemprop:
            against_chemprop(flags, given.chemprop, Path(folder))
        if given.molecules:
            predicting(flags, given.molecules, Path(folder))


if __name__ == "__main__":
    main()
