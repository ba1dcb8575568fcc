from pathlib import Path

import pytest

from good_backbones import UsageError
from good_backbones.config import IN_MEMORY, resolve, resolve_flags
from good_backbones.config.presets import _presets
from good_backbones.registry import catalogue


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    return name


def test_later_wins_defaults_presets_file_flags():
    write("base.yaml", "train: {lr: 2e-3, max_epoch: 7, patience: 3}\nmodel: {gamma: 0.1}")
    path = write("sub/mine.yaml", "includes: [../base.yaml]\ndataset: {dataset_name: cora}\ntrain: {max_epoch: 9}")
    config = resolve_flags({"config_path": path, "patience": 4, "set": ["model.heads=4"]}).to_munch()
    assert (config.model.beta, config.model.norm, config.model.gamma, config.model.heads) == (0.2, "none", 0.1, 4)
    assert (config.train.lr, config.train.max_epoch, config.train.patience) == (0.002, 9, 4)


@pytest.mark.parametrize("backbone", catalogue().names("backbone"))
@pytest.mark.parametrize("flags", [{}, {"dataset": "Cora", "ood_alg": "EERM"}, {"dataset": "GOODCora"}], ids=str)
def test_a_resolved_configuration_resolves_to_itself(backbone, flags):
    if catalogue().get("backbone", backbone).is_learner:
        flags = {**flags, "ood_alg": "ERM"}
    whole = resolve_flags({"backbone": backbone, **flags}).to_dict()
    assert resolve(whole).to_dict() == whole


def test_no_shipped_preset_holds_a_misspelt_name_or_key():
    """Keys that a component lacks are skipped in a preset, so a misspelt one would otherwise go unnoticed."""
    for preset in _presets():
        when = {key: value if isinstance(value, list) else [value] for key, value in preset["when"].items()}
        for key, kind in (("dataset", "dataset"), ("backbone", "backbone"), ("ood_alg", "algorithm")):
            assert set(when.get(key, [])) <= set(catalogue().names(kind))
        flags = {key: values[0] for key, values in when.items()}
        level = {"dataset.level": flags.pop("level")} if "level" in flags else {}
        named = resolve_flags({"dataset": IN_MEMORY, **flags, "set": level} if level else flags).to_dict()
        names = {section: {key: named[section][key]} for section, key in (("model", "model_name"), ("ood", "ood_alg"))}
        names |= {"dataset": {"dataset_name": IN_MEMORY, "level": "graph"}} if level else {}
        resolve({key: value for key, value in preset.items() if key != "when"}, names)


def test_a_file_in_goods_style_loads_unchanged():
    text = """
task: train
random_seed: 123
exp_round: null
gpu_idx: 0
train: {train_bs: 4096, num_steps: 10, val_bs: 4096, mile_stones: [150], weight_decay: 0., lr: 5e-3}
model: {model_name: EERMGCN, model_layer: 3, dim_ffn: 300, global_pool: mean}
dataset: {dataset_root: null, generate: False, dim_node: null}
ood: {ood_alg: EERM, ood_param: 3., extra_param: [10, 1, 2, 5e-3]}
"""
    config = resolve_flags({"config_path": write("good.yaml", text)})
    assert (config.backbone.name, config.train.sampler, config.seeds) == ("GCN", "full", [(None, 123)])
    assert [config.algorithm.options[key] for key in ("views", "flips", "editor_lr")] == [10, 2, 0.005]
    other = resolve_flags({"config_path": "good.yaml", "ood_alg": "erm", "runs": 2})
    assert (other.train.sampler, other.train.walk_length, other.seeds) == ("saint", 3, [(1, 110), (2, 207)])
    assert resolve_flags({"config_path": "good.yaml", "ood_alg": "ERM", "sampler": "full"}).train.train_bs is None


def test_an_option_that_cannot_apply_is_reported(caplog):
    resolve(
        {"model": {"model_name": "DGAT", "gamma": 0.1}}, {"model": {"model_name": "GCN"}, "train": {"num_steps": 3}}
    )
    assert "model.gamma was set for DGAT" in caplog.text and "train.num_steps does not apply" in caplog.text


def test_a_presets_regularizer_can_be_tuned_joined_or_switched_off():
    def regularizers(**flags):
        return resolve_flags({"backbone": "MGAT", **flags}).to_dict()["regularizer"]

    assert regularizers(set=["regularizer.mahalanobis.weight=0.5"])["Mahalanobis"]["weight"] == 0.5
    assert list(regularizers(regularizer="dropedge")) == ["DropEdge", "Mahalanobis"]
    assert regularizers(set=["regularizer.DropEdge=false"]) == regularizers()


def test_a_presets_regularizer_stays_off_in_the_stored_configuration():
    config = resolve_flags({"backbone": "MGAT", "set": ["regularizer.Mahalanobis=false"]})
    assert config.regularizers == resolve(config.to_dict()).regularizers == ()


@pytest.mark.parametrize("dataset", ["Cora", "CiteSeer", "PubMed"])
def test_mgat_has_the_papers_settings(dataset):
    config = resolve_flags({"backbone": "MGAT", "dataset": dataset}).to_munch()
    model, train = config.model, config.train
    assert (train.lr, train.weight_decay, train.max_epoch, train.patience) == (0.005, 5e-4, 1000, 100)
    assert (model.heads, model.output_heads, model.dropout_rate) == (8, 1, 0.6)
    assert model.dim_hidden == (128 if dataset == "PubMed" else 64)
    assert config.regularizer.Mahalanobis.objective == "penalty" and config.regularizer.Mahalanobis.weight > 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train: {max_epochs: 3}", r"'train.max_epochs'. Did you mean 'max_epoch'"),
        ("lr: 3", "Did you mean 'train.lr'"),
        ("modle: {}", "Did you mean 'model'"),
        ("train: 3", "must hold keys"),
        ("train: {lr: .nan}", "train.lr"),
        ("train: {max_epoch: true}", "train.max_epoch"),
        ("model: {gamma: true}", "model.gamma"),
        ("train: [", "not valid YAML"),
        ("train: {lr: 1, lr: 2}", "not valid YAML"),
        ("- 1", "must hold a mapping"),
        ("includes: [bad.yaml]", "form a loop"),
        ("includes: [absent.yaml]", "Cannot read .*absent.yaml"),
        ("norm: {DGN: {groups: 3}}", "not in use"),
        ("norm: PairNorm", "model.norm"),
        ("regularizer: {Dirichlet: {wieght: 3}}", "Did you mean 'weight'"),
        ("ood: {ood_alg: ERM, ood_param: 3}", "'ood.ood_param' for ERM"),
        ("ood: {ood_alg: EERM, extra_param: [3]}", "views, editor_steps"),
        ("{ood: {ood_alg: EERM}, train: {sampler: saint}}", "whole graph"),
        ("dataset: {generate: true}", "no such choice"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(text, message):
    with pytest.raises(UsageError, match=message):
        resolve_flags({"config_path": write("bad.yaml", text)})
