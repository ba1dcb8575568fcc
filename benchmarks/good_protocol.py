"""An epoch of GOOD's protocol (GCN, 3 layers, 10 sampled batches) on a synthetic graph of GOOD-Cora's shape.

    python benchmarks/good_protocol.py ours
    python benchmarks/good_protocol.py good    # where GOOD is importable

Both read GOOD's shipped settings for GOOD-Cora and the same graph. The first epoch is not counted.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from good_backbones.cli.bench.shapes import SHAPES
from good_backbones.config import resolve
from good_backbones.data.loading import load_dataset
from good_backbones.training.experiment import run_config

EPOCHS = 4


def ours(folder: str) -> list[float]:
    ends: list[float] = []
    config = resolve({"dataset": {"dataset_name": "GOODCora"}, "model": {"model_name": "GCN"}}).to_dict()
    config.update(dataset=SHAPES["GOOD-Cora"].config("GCN", 1, folder).to_dict()["dataset"], out=folder, device="cpu")
    run_config(resolve(config, {"train": {"max_epoch": EPOCHS}}), on_epoch=lambda *_: ends.append(time.perf_counter()))
    return ends


def good(folder: str) -> list[float]:
    import GOOD
    from GOOD.kernel.main import initialize_model_dataset
    from GOOD.kernel.pipeline_manager import load_pipeline
    from GOOD.ood_algorithms.ood_manager import load_ood_alg
    from torch_geometric.data import Data

    (graph,) = load_dataset(SHAPES["GOOD-Cora"].config("GCN", 1, folder)).graphs
    masks = {f"{split.removeprefix('ood_')}_mask": mask for split, mask in graph.masks.items()}
    fields = {"x": graph.x.toarray(), "edge_index": graph.edge_index, "y": graph.y, "env_id": graph.env_id, **masks}
    data = Data(domain_id=torch.from_numpy(graph.domain_id), **{k: torch.from_numpy(v) for k, v in fields.items()})
    processed = Path(folder, "GOODCora", "word", "processed")
    processed.mkdir(parents=True)
    torch.save((data, None), processed / "covariate.pt")
    for unused in ("no_shift.pt", "concept.pt"):  # GOOD downloads unless all three exist
        (processed / unused).touch()

    places = ["--dataset_root", folder, "--ckpt_root", folder, "--max_epoch", str(EPOCHS)]
    config = GOOD.config_summoner(
        GOOD.args_parser(["--config_path", "final_configs/GOODCora/word/covariate/ERM.yaml", *places])
    )
    model, loader = initialize_model_dataset(config)
    pipeline = load_pipeline(config.pipeline, "train", model, loader, load_ood_alg("ERM", config), config)
    ends: list[float] = []
    save = pipeline.save_epoch

    def save_and_note(*arguments: object) -> None:
        save(*arguments)
        ends.append(time.perf_counter())

    pipeline.save_epoch = save_and_note
    pipeline.load_task()
    return ends


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        epoch_ends = {"ours": ours, "good": good}[sys.argv[1]](scratch)
    print(f"{np.diff(epoch_ends).mean():.2f} s per epoch, {torch.get_num_threads()} threads, torch {torch.__version__}")
