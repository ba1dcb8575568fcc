"""The half of `graph_epoch.py` that needs chemprop 2: it times training, and saves weights, inputs and outputs."""

import statistics
import sys
import time
from itertools import pairwise
from pathlib import Path

import lightning
import pandas as pd
import torch
from chemprop import data, models, nn

folder, threads, repeats = Path(sys.argv[1]), *map(int, sys.argv[2:])
torch.set_num_threads(threads)
table, starts = pd.read_csv(folder / "train.csv"), []
molecules = data.MoleculeDataset([data.MoleculeDatapoint.from_smi(row.smiles, [row.y]) for row in table.itertuples()])
molecules.cache = True  # as its command line does, so that featurising is not timed
model = models.MPNN(nn.BondMessagePassing(), nn.NormAggregation(), nn.RegressionFFN())
clock = lightning.pytorch.callbacks.LambdaCallback(on_train_epoch_start=lambda *_: starts.append(time.perf_counter()))
quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "accelerator": "cpu"}
lightning.Trainer(max_epochs=repeats + 2, callbacks=[clock], **quiet).fit(model, data.build_dataloader(molecules, 64))

batch = next(iter(data.build_dataloader(molecules, 256, shuffle=False))).bmg
passing, (hidden,), (*_, head) = model.eval().message_passing, *model.predictor.ffn
layers = {"start": passing.W_i, "update": passing.W_h, "atoms": passing.W_o, "hidden": hidden, "head": head}
biases = {"atoms_finish.bias": passing.W_o.bias, "hidden_finish.bias": hidden.bias, "head.bias": head.bias}
saved = {
    "seconds": statistics.median(end - start for start, end in pairwise(starts[1:])),
    "weights": {**{f"{name}.weight": layer.weight.T for name, layer in layers.items()}, **biases},
    **{"x": batch.V, "edge_index": batch.edge_index, "edge_attr": batch.E, "batch": batch.batch},
    "outputs": model(batch).detach(),
}
torch.save(saved, folder / "chemprop.pt")
