from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest

from good_backbones.config import load_yaml, resolve_flags
from good_backbones.studies.settings import dotted
from support import ROOT

GOOD_DATASETS = ("GOODCora", "GOODArxiv", "GOODTwitch", "GOODWebKB", "GOODCBAS")


def goods_files(collection, dataset):
    spec = find_spec("GOOD")
    folder = spec and Path(spec.submodule_search_locations[0]).parent / "configs" / collection / dataset
    if not (folder and folder.is_dir()):
        pytest.skip("GOOD and its configuration files are not installed")
    paths = [path for path in sorted(folder.glob("*/*/*.yaml")) if path.stem != "base"]
    assert len(paths) > 20
    return paths


@pytest.mark.parametrize("dataset", GOOD_DATASETS)
@pytest.mark.parametrize("collection", ["final_configs", "GOOD_configs"])
def test_goods_files_resolve_unchanged(collection, dataset):
    for path in goods_files(collection, dataset):
        config, stated = resolve_flags({"config_path": path}), load_yaml(path)
        assert (config.dataset_name, config.backbone.name, config.algorithm.name) == (
            dataset,
            "GCN",
            stated["ood"]["ood_alg"],
        ), path
        assert (config.data.domain, config.data.shift_type) == (
            stated["dataset"]["domain"],
            stated["dataset"]["shift_type"],
        ), path
        assert config.train.sampler == ("full" if config.algorithm.name == "EERM" else "saint"), path


@pytest.mark.parametrize("dataset", GOOD_DATASETS)
def test_presets_equal_goods_final_settings(dataset):
    for path in goods_files("final_configs", dataset):
        domain, shift_type, algorithm = *path.parts[-3:-1], path.stem
        if shift_type == "no_shift" and algorithm != "ERM":
            continue
        flags = {"dataset": dataset, "domain": domain, "shift_type": shift_type, "ood_alg": algorithm}
        ours, theirs = (
            resolve_flags(given).to_dict() for given in ({**flags, "backbone": "GCN"}, {"config_path": path})
        )
        assert min(theirs["train"]["mile_stones"]) >= theirs["train"]["max_epoch"], path
        theirs["train"]["mile_stones"] = []
        for section in ("model", "train", "ood"):
            assert ours[section] == theirs[section], path


def test_good_settings_serve_any_backbone_and_yield_to_flags():
    config = resolve_flags({"dataset": "goodcbas", "backbone": "DGAT", "ood_alg": "VREx", "max_epoch": 7}).to_dict()
    assert [config["train"][key] for key in ("sampler", "train_bs", "lr", "max_epoch")] == ["saint", 1000, 0.003, 7]
    assert (config["model"]["dim_hidden"], config["ood"]["ood_param"]) == (300, 100)
    eerm = resolve_flags({"dataset": "GOODCBAS", "ood_alg": "EERM"})
    assert (eerm.train.sampler, eerm.train.lr, eerm.algorithm.options["rising"]) == ("full", 0.005, True)


@pytest.mark.parametrize(
    ("dataset", "layers", "rates", "views"),
    [
        ("EERMCora", 2, [0.001, 0.005], 10),
        ("EERMPhoto", 2, [0.001, 0.01], 5),
        ("TwitchE", 2, [0.01, 0.01], 3),
        ("Elliptic", 5, [0.01, 0.0002], 3),
        ("EERMArxiv", 5, [0.01, 0.005], 5),
    ],
)
def test_eerm_settings(dataset, layers, rates, views):
    erm, eerm = (
        resolve_flags({"dataset": dataset, "backbone": "GCN", "ood_alg": name}).to_dict() for name in ("ERM", "EERM")
    )
    assert [erm["model"][key] for key in ("model_layer", "dim_hidden", "dropout_rate", "norm")] == [
        layers,
        32,
        0,
        "BatchNorm",
    ]
    assert (erm["train"]["optimizer"], erm["train"]["sampler"]) == ("adamw", "full")
    assert ([erm["train"]["lr"], eerm["train"]["lr"]], eerm["ood"]["views"]) == (rates, views)


@pytest.mark.parametrize("name", ["cora", "photo"])
def test_the_tuned_presets_are_the_winners_of_the_recorded_search(name):
    for cell in pd.read_csv(ROOT / "results" / f"dgat-table4-{name}.csv").itertuples():
        chosen = dict(pair.split("=") for pair in cell.chosen.split(", "))
        flags = {"dataset": cell.dataset, "backbone": cell.backbone}
        searched = {**flags, "patience": 50, "set": [f"{dotted(key)}={value}" for key, value in chosen.items()]}
        assert resolve_flags(flags).to_dict() == resolve_flags(searched).to_dict()
