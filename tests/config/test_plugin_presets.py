import logging
from pathlib import Path

import pytest
from torch_geometric.nn import GCN

from good_backbones import UsageError
from good_backbones.config import resolve, resolve_flags
from good_backbones_plugins.algorithms.erm import ERM
from good_backbones_plugins.regularizers.drop_edge import DropEdge
from support.third_party import add_component


def test_a_backbones_preset_names_the_algorithm_and_the_split(monkeypatch):
    preset = {"ood": {"ood_alg": "EERM", "extra_param": [4, 1, 2, 0.1]}, "dataset": {"split_seed": 3}}
    add_component(monkeypatch, "backbone", "Net", GCN, preset=preset)
    config = resolve_flags({"backbone": "Net"})
    assert (config.algorithm.name, config.algorithm.options["views"], config.data.split_seed) == ("EERM", 4, 3)
    assert resolve(config.to_dict()).to_dict() == config.to_dict()
    assert resolve_flags({"backbone": "Net", "ood_alg": "IRM"}).algorithm.name == "IRM"


def test_an_algorithms_preset_applies_and_the_user_wins(monkeypatch):
    preset = {"train": {"lr": 0.3}, "model": {"model_name": "GAT", "heads": 2}, "regularizer": ["DropEdge"]}
    add_component(monkeypatch, "algorithm", "Mine", ERM, preset=preset)
    config = resolve_flags({"ood_alg": "Mine"})
    assert (config.train.lr, config.backbone.name, config.backbone.options["heads"]) == (0.3, "GAT", 2)
    assert [one.name for one in config.regularizers] == ["DropEdge"]
    config = resolve_flags({"ood_alg": "Mine", "lr": 0.2, "backbone": "MLP"})
    assert (config.train.lr, config.backbone.name) == (0.2, "MLP")


@pytest.mark.parametrize(
    ("preset", "message"),
    [
        ({"model": {"dim_hiden": 3}}, "dim_hidden"),
        ({"model": {"model_name": "GAT"}}, "another backbone"),
        ({"when": {"dataset": "Cora"}}, "preset of Net"),
        ({"adapt": ["Tent"]}, "only the user"),
    ],
)
def test_what_cannot_apply_is_refused(monkeypatch, preset, message):
    add_component(monkeypatch, "backbone", "Net", GCN, preset=preset)
    with pytest.raises(UsageError, match=message):
        resolve_flags({"backbone": "Net"})


def test_an_option_for_another_algorithm_is_noted(monkeypatch, caplog):
    add_component(monkeypatch, "backbone", "Net", GCN, preset={"ood": {"warmup": 0.5}})
    with caplog.at_level(logging.WARNING):
        resolve_flags({"backbone": "Net"})
    assert "ood.warmup, which does not apply to ERM" in caplog.text


def test_a_regularizer_takes_no_preset(monkeypatch):
    add_component(monkeypatch, "regularizer", "Mine", DropEdge, preset={"train": {"lr": 0.3}})
    with pytest.raises(UsageError, match="preset"):
        resolve_flags({"regularizer": "Mine"})


def test_a_folder_named_like_a_data_set(caplog):
    Path("cora").mkdir()
    resolve_flags({"dataset": "cora"})
    assert not caplog.text
    Path("cora/nodes.csv").touch()
    assert resolve_flags({"dataset": "cora"}).dataset_name == "Cora"
    assert "./cora selects it" in caplog.text
    assert resolve_flags({"dataset": "./cora"}).dataset_name == str(Path("cora").resolve())


@pytest.mark.parametrize("key", ["model.model_layer", "model.dim_hidden", "model.heads", "ood.views", "threads"])
def test_sizes_have_limits(key):
    with pytest.raises(UsageError, match="less than or equal to"):
        resolve_flags({"ood_alg": "EERM", "set": {key: 10**9}})


def test_a_later_key_that_the_user_sets_back_is_stored(monkeypatch):
    add_component(monkeypatch, "backbone", "Net", GCN, preset={"train": {"select_by": "loss"}})
    config = resolve_flags({"backbone": "Net", "set": {"train.select_by": "score"}})
    assert resolve(config.to_dict()).train.select_by == "score"
    assert "select_by" not in resolve_flags({}).to_dict()["train"]
