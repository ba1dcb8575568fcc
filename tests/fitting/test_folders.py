import json
import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from good_backbones import UsageError, fit, load, run
from good_backbones.cli import invoke
from good_backbones.storage import records
from support.shifted import community_graph, saved, with_split

SOURCE = replace(with_split(community_graph(240)), env_id=None)
PLUGIN = """
from pathlib import Path
from good_backbones import hookimpl
Path("marker").touch()

@hookimpl
def register_backbones(register):
    register("Other", "good_backbones_plugins.backbones.coupled:GCN")
"""


def test_no_seed_starts_after_the_time_limit_and_opening_says_what_is_unfinished(caplog):
    fit(dataset=SOURCE)
    result = fit(dataset=SOURCE, runs=300, time_limit=1e-3)
    assert len(result.runs) == 1 and "enough for 1 of the 300 seeds" in result.notes[-1]
    hurried = Path(fit(dataset=SOURCE, exp_round=2, time_limit=1e-3).runs[0].dir)
    caplog.clear()
    load("runs")
    assert [record.message[:43] for record in caplog.records] == ["The time limit cut the fit of seed 207 shor"]
    shutil.rmtree(hurried)
    assert len(load("runs").seeds) == 1 and "seed207 is not finished and is left out" in caplog.text


def test_repeating_the_command_mends_what_is_gone():
    result = fit(dataset=SOURCE)
    folder, used = Path(result.runs[0].dir), Path(max(result.tried, key=lambda one: one["weight"])["dir"])
    before = load(folder).predict_proba()
    for lose in ((used / "result.json").unlink, (folder / "outputs.safetensors").unlink, lambda: shutil.rmtree(used)):
        lose()
        with pytest.raises(UsageError):
            load(folder).predict()
        fit(dataset=SOURCE)
        np.testing.assert_allclose(load(folder).predict_proba(), before)
    model = load(folder)
    model.predict()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(), model.predict_proba())


@pytest.mark.parametrize("edited", ["fit.json", "result.json"])
def test_code_that_a_folder_names_is_announced_or_refused(edited, caplog, capsys):
    fit(dataset=SOURCE, time_limit=1e-3)
    Path("extra.py").write_text(PLUGIN)
    (file,) = Path("runs").rglob(edited)
    record = json.loads(file.read_text())
    record["config"]["plugin"] = [str(Path("extra.py").resolve())]
    file.write_text(json.dumps(record))
    with pytest.raises(UsageError, match="was edited"):
        load("runs")

    del record["plugins"]  # as an earlier release wrote it
    file.write_text(json.dumps({**record, "checksum": records._checksum(record)}))
    for command in (["diagnose"], ["predict", "--to", "p.csv"]):
        assert invoke([*command, "runs", "--no_plugins"]) == 2
        assert "extra.py" in capsys.readouterr().err
    assert not Path("marker").exists()
    load("runs")
    assert "Running the code in" in caplog.text + capsys.readouterr().err


def test_a_folder_without_code_opens_without_a_note(caplog):
    folder = run(dataset=saved(SOURCE, "g.npz"), max_epoch=1).runs[0].dir
    caplog.clear()
    assert len(load(folder, no_plugins=True).predict()) == 240 and not caplog.records
