import sys
from pathlib import Path

import pytest

from good_backbones.cli import invoke
from good_backbones.studies.plan import make_plan
from good_backbones.studies.search import GridSearch
from good_backbones.studies.spec import Tuning, checked_study, shipped_studies
from support.studies import as_json, refusal, write_study


def cells(**study):
    return {(c.labels.table, c.labels.method): c for c in make_plan(checked_study(study), Path.cwd()).cells}


def test_dry_run_counts_the_product_and_writes_nothing(capsys):
    words = "--backbone GCN --backbone dgat --ood-alg ERM --ood_alg VREx --lr 0.1 --lr 0.01 --runs 3 --dry_run"
    plan = as_json(capsys, "compare", *words.split(), "--regularizer", "none", "--regularizer", "DropEdge+Dirichlet")
    assert (plan["jobs"], plan["seeds"]) == (48, [110, 207, 304])
    assert plan["cells"][-1]["method"] == "DGAT + DropEdge+Dirichlet + VREx, lr=0.01"
    assert not list(Path().iterdir())


@pytest.mark.parametrize("name", shipped_studies())
def test_shipped_studies_expand(capsys, name):
    assert invoke(["sweep", name, "--dry_run", "--offline"]) == 0
    assert " jobs in " in capsys.readouterr().out


def test_data_sets_and_variants_keep_their_own_settings():
    found = cells(
        settings={"train": {"lr": 0.5}, "model_layer": 3},
        datasets=[{"label": "A", "dataset": "SpuriousSBM", "lr": 0.1}, {"dataset": "SpuriousSBM", "split_seed": 4}],
        backbones=["GCN", {"label": "plain", "backbone": "APPNP", "model.beta": 0}],
        overrides=[{"when": {"dataset": "a", "backbone": "plain"}, "model_layer": 7}],
        exclude=[{"dataset": "A", "backbone": ["GCN"]}],
    )
    configs = {key: cell.config() for key, cell in found.items()}
    other = "SpuriousSBM (split_seed=4)"
    assert {key: (c.train.lr, c.data.split_seed, c.backbone.options["num_layers"]) for key, c in configs.items()} == {
        ("A", "plain + ERM"): (0.1, 0, 7),
        (other, "GCN + ERM"): (0.5, 4, 3),
        (other, "plain + ERM"): (0.5, 4, 3),
    }
    assert configs["A", "plain + ERM"].backbone.options["beta"] == 0


def test_an_option_multiplies_only_the_cells_that_have_it_and_a_data_option_makes_tables():
    found = cells(backbones=["GCN", "DGAT"], options={"model.gamma": [0.1, 0.2], "split_seed": [0, 1]})
    methods = ["GCN + ERM", "DGAT + ERM, model.gamma=0.1", "DGAT + ERM, model.gamma=0.2"]
    assert set(found) == {(f"SpuriousSBM, split_seed={seed}", method) for seed in (0, 1) for method in methods}


def test_a_shared_option_never_switches_a_regularizer_on():
    plain, regularized = cells(regularizers=["none", "DropEdge"], settings={"regularizer.DropEdge.rate": 0.4}).values()
    assert not plain.config().regularizers
    assert regularized.config().regularizers[0].options["rate"] == 0.4


def test_each_backbone_searches_what_it_has_and_has_not_fixed():
    backbones = [{"backbone": "GCN", "search": {"dim_hidden": [4, 8]}}, "APPNP", {"backbone": "APPNP", "model.beta": 0}]
    found = cells(backbones=backbones, tuning={"search": {"lr": [0.1, 0.2], "model.beta": [0.1, 0.2]}})
    spaces = [sorted(cell.space) for cell in found.values()]
    assert spaces == [["model.dim_hidden", "train.lr"], ["model.beta", "train.lr"], ["train.lr"]]


def test_a_capped_grid_has_distinct_trials_and_keeps_them_under_a_higher_cap():
    space = {"a.a": list(range(4)), "a.b": list(range(5))}
    few, more, whole = (GridSearch(space, Tuning(trials=cap)).ask() for cap in (5, 19, 99))
    assert (few, len({str(trial) for trial in more}), len(whole)) == (more[:5], 19, 20)
    assert few != GridSearch(space, Tuning(trials=5, seed=1)).ask()


def test_only_keeps_the_named_cells(capsys):
    study = write_study(backbones=["GCN", "GAT", "SGC"], algorithms=["ERM", "IRM"], baseline="GCN")
    plan = as_json(capsys, "sweep", study, "--dry_run", "--only", "gat", "--only", "SGC", "--only", "IRM")
    assert [cell["method"] for cell in plan["cells"]] == ["GAT + IRM", "SGC + IRM"]


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"backbone": ["GCN"]}, "Did you mean 'backbones'"),
        ({"backbones": ["GCNN"]}, "Unknown backbone"),
        ({"backbones": ["GCN", "gcn"]}, "listed twice"),
        ({"backbones": [{"lr": 0.1}]}, "needs 'backbone: NAME'"),
        ({"backbones": [{"backbone": "GCN", "model.gamma": 0.1}]}, "Unknown key 'model.gamma'"),
        ({"backbones": [{"backbone": "GCN", "threads": 2}]}, "whole study"),
        ({"settings": {"model.gama": 0.1}}, "Did you mean 'model.gamma'"),
        ({"settings": {"dropuot_rate": 0.1}}, "Did you mean 'dropout_rate'"),
        ({"settings": {"random_seed": 1}}, "same seeds"),
        ({"options": {"lr": [0.1, 0.1]}}, "given twice"),
        ({"options": {"lr": [0.1, -1]}}, "Bad value -1"),
        ({"options": {"lr": [0.1, 0.2]}, "backbones": [{"backbone": "GCN", "lr": 0.3}]}, "Keep one"),
        ({"runs": None, "seeds": [1, 1]}, "listed twice"),
        ({"baseline": "GAT"}, "not in this study"),
        ({"exclude": [{"backbone": "GAT"}]}, "No cell fits"),
        ({"tuning": {"search": {"split_seed": [0, 1]}}}, "cannot be searched"),
        ({"tuning": {"search": {"dropout_rate": [0.1, 2]}}}, "Bad value 2"),
        ({"tuning": {"search": {"lr": {"low": 0.1, "high": 1}}}}, "set tuning.method: optuna"),
        ({"tuning": {"method": "optuna"}}, "tuning.trials"),
        ({"published": [{"source": "X", "ood_test": {"GAT": 1}}]}, "fits 0 cells"),
        ({"published": [{"source": "X", "ood_test": "high"}]}, "is in %"),
        ({"format": 99}, "Upgrade"),
    ],
)
def test_a_bad_study_is_refused_before_anything_runs(capsys, study, message):
    assert message in refusal(capsys, "sweep", write_study(**study))
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("sweep quik", "Did you mean 'quick'"),
        ("sweep quick --only GCM", "Did you mean 'GCN'"),
        ("compare --address 127.0.0.1:1", "--executor ray"),
        ("compare --slurm partition=a", "--executor slurm"),
        ("compare --runs 2 --random_seed 1", "same thing"),
        ("compare --runs 0", "Bad value 0"),
        ("compare --domain year", "domain"),
    ],
)
def test_bad_flags_are_refused(capsys, words, message):
    assert message in refusal(capsys, *words.split())


@pytest.mark.parametrize(("module", "executor"), [("ray", "ray"), ("submitit", "slurm"), ("optuna", "local")])
def test_a_missing_extra_is_named(capsys, monkeypatch, module, executor):
    monkeypatch.setitem(sys.modules, module, None)
    study = write_study(tuning={"method": "optuna", "trials": 2, "search": {"lr": [0.1, 0.2]}})
    assert f"pip install {module}" in refusal(capsys, "sweep", study, "--executor", executor)
