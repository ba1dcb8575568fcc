from pathlib import Path

import pytest

from good_backbones.studies.plan import make_plan
from good_backbones.studies.spec import checked_study
from support.studies import as_json, refusal, rows, write_study


def cells(only=(), **study):
    return {cell.labels.method: cell for cell in make_plan(checked_study(study), Path.cwd(), only=only).cells}


@pytest.mark.parametrize(
    "components",
    [
        {"regularizers": ["DropEdge", "Dirichlet"], "adaptations": ["Tent", "LAME"]},
        {"regularizer": "dropedge + Dirichlet", "adaptation": "tent+lame"},
        {"regularizers": ["DropEdge+Dirichlet"], "adapt": ["Tent+LAME"]},
        {"regularizers": {"DropEdge": {}, "Dirichlet": {}}, "adaptations": {"Tent": {}, "LAME": {}}},
    ],
)
def test_a_method_is_the_cell_that_the_axes_give(components):
    settings = {"lr": 0.3, "regularizer.DropEdge.rate": 0.4, "adapt.Tent.steps": 3}
    method = {"label": "Mine", "backbone": "GAT", "algorithm": "VREx", **components, **settings}
    (by_axes,) = cells(
        backbones=["GAT"],
        algorithms=["VREx"],
        regularizers=["DropEdge+Dirichlet"],
        adaptations=["Tent+LAME"],
        settings=settings,
    ).values()
    named = cells(methods=[method])["Mine"]
    assert named.config().to_dict() == by_axes.config().to_dict()
    assert [step.name for step in named.config().adaptations] == ["Tent", "LAME"]
    assert (named.labels.regularizer, named.labels.adaptation) == ("DropEdge+Dirichlet", "Tent+LAME")


def test_a_method_without_a_label_is_named_by_what_it_sets():
    methods = ["gcn", {"backbone": "GCN", "adaptations": "Tent", "regularizers": "none"}, {"algorithm": "IRM", "lr": 1}]
    assert list(cells(methods=methods)) == ["GCN", "GCN + Tent", "IRM (lr=1)"]


def test_conditions_name_a_method_by_its_label():
    study = {
        "methods": ["GCN", {"label": "GCN + Tent", "backbone": "GCN", "adaptation": "Tent"}, "GAT", "SGC"],
        "exclude": [{"method": "SGC"}],
        "overrides": [{"when": {"method": "gcn"}, "lr": 0.5}, {"when": {"backbone": "GCN"}, "dim_hidden": 7}],
        "published": [
            {"source": "A", "ood_test": {"GCN + Tent": 70, "GCN": 60}},
            {"source": "B", "method": "GAT", "ood_test": 50},
        ],
    }
    found = cells(**study)
    assert [cell.config().train.lr == 0.5 for cell in found.values()] == [True, False, False]
    assert [cell.settings.get("model.dim_hidden") for cell in found.values()] == [7, 7, None]
    assert [cell.published[0].mean for cell in found.values()] == [0.6, 0.7, 0.5]
    assert list(cells(["GCN", "method=GAT"], **study)) == ["GCN", "GAT"]


def test_methods_share_their_training_and_read_as_their_labels(capsys, in_process):
    methods = [{"label": "Plain", "backbone": "GCN"}, {"label": "Adapted", "backbone": "GCN", "adaptations": ["LAME"]}]
    study = write_study(methods=methods, baseline={"method": "Adapted"}, tuning={"search": {"lr": [0.1, 0.01]}})
    assert as_json(capsys, "sweep", study, "--dry_run")["jobs"] == 6
    found = rows(as_json(capsys, "sweep", study))
    assert len(in_process.ran) == 6
    assert found["Adapted"]["unadapted"]["mean"] == found["Plain"]["mean"]
    assert (found["Plain"]["baseline"], found["Adapted"]["backbone"]) == ("Adapted", "GCN")
    for baseline in ("Plain", "method=Plain", "method: Plain"):
        assert rows(as_json(capsys, "report", "runs/study", "--baseline", baseline))["Adapted"]["baseline"] == "Plain"


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"methods": ["GCN"], "algorithms": ["ERM"]}, "'methods' takes the place of 'algorithms'"),
        ({"methods": ["GCN", {"label": "gcn", "backbone": "GAT"}]}, "The method 'GCN' is listed twice"),
        ({"methods": [{"lr": 0.1}]}, "needs 'backbone: NAME' or a label"),
        ({"methods": [{"backbone": "GCN", "dataset": "Cora"}]}, "cannot name one"),
        ({"methods": [{"backbone": "GCN", "adapt": "Tent", "adaptations": ["LAME"]}]}, "set the same thing"),
        ({"methods": [{"backbone": "GCN", "adapt.Tent.steps": 2}]}, "does not use that adaptation"),
        ({"methods": ["GCN"], "exclude": [{"method": "GAT"}]}, "No cell fits"),
    ],
)
def test_bad_methods_are_refused(capsys, study, message):
    assert message in refusal(capsys, "sweep", write_study(**study))
