from pathlib import Path

import pytest

import good_backbones.studies.plan  # noqa: F401  (torch is loaded before the cap)
from good_backbones.studies.spec import checked_study, read_study
from support.memory import memory_cap
from support.studies import as_json, refusal, write_study

KEYS = ("lr", "weight_decay", "dropout_rate")


def grid(size):
    return {key: [number / 2000 for number in range(1, size + 1)] for key in KEYS}


def labelled(count):
    return [{"label": f"v{number}"} for number in range(count)]


@pytest.mark.parametrize(
    ("study", "flags", "limit"),
    [
        ({"options": grid(1000)}, [], "100,000 cells"),
        ({axis: labelled(200) for axis in ("datasets", "backbones", "algorithms", "regularizers")}, [], "cells"),
        ({"tuning": {"search": grid(1000)}}, [], "10,000,000 jobs"),
        ({"backbones": [{"backbone": "GCN", "search": grid(1000)}]}, [], "jobs"),
        ({"overrides": [{"when": {"backbone": "GCN"}, "search": grid(1000)}]}, [], "jobs"),
        ({"backbones": labelled(500), "tuning": {"search": grid(40)}}, [], "jobs"),
        ({"tuning": {"search": grid(50)}}, [], "100,000 trials"),
        ({"tuning": {"method": "optuna", "search": grid(2)}}, ["--trials", 10**9], "jobs"),
        ({}, ["--runs", 10**7], "10,000. Lower"),
        ({"options": grid(20)}, ["--runs", 5000], "jobs"),
    ],
)
def test_an_oversized_study_names_the_limit(capsys, study, flags, limit):
    with memory_cap():
        assert limit in refusal(capsys, "sweep", write_study(**study), "--dry_run", *flags)


def test_compare_has_the_same_limits(capsys):
    flags = [f"--{key}={value}" for key, values in grid(1000).items() for value in values]
    with memory_cap():
        assert "100,000 cells" in refusal(capsys, "compare", *flags, "--dry_run")


def test_a_sample_of_a_huge_grid_and_a_large_study_are_within_the_limits(capsys):
    study = write_study(tuning={"search": grid(100), "trials": 30})
    assert as_json(capsys, "sweep", study, "--dry_run")["jobs"] == 60
    large = {"datasets": labelled(50), "backbones": labelled(20), "algorithms": labelled(20), "runs": 10}
    assert checked_study({**large, "tuning": {"search": grid(5)}}).runs == 10


@pytest.mark.parametrize("text", ["", "# to do\n", "---\n", "{}"])
def test_an_empty_study_is_refused(capsys, text):
    Path("study.yaml").write_text(text)
    assert "study.yaml is empty" in refusal(capsys, "sweep", "study.yaml", "--dry_run")


def test_a_key_without_a_value_keeps_its_default(capsys):
    keys = "format:\ntitle:\ndescription:\nsettings:\ndatasets:\noptions:\nexclude:\ntuning:\n  runs:\n  search:\n"
    Path("mine.yaml").write_text(keys + "backbones:\n- backbone: GCN\n  search:\n")
    assert read_study(Path("mine.yaml")).title == "mine"
    assert as_json(capsys, "sweep", "mine.yaml", "--dry_run")["jobs"] == 5
    Path("mine.yaml").write_text("titel:\n")
    assert "Did you mean 'title'" in refusal(capsys, "sweep", "mine.yaml", "--dry_run")
