import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from good_backbones import UsageError, fit, load
from good_backbones.api import mapped
from good_backbones.cli import invoke
from good_backbones.memory import VARIABLE
from support.shifted import community_graph, saved, with_split

SOURCE = replace(with_split(community_graph(800, noise=1.2, homophily=0.95)), env_id=None)
"""Its candidates need about 1.1 MB."""


def test_a_graph_too_large_is_refused_with_a_command_that_works(capsys, monkeypatch):
    monkeypatch.setenv(VARIABLE, "0.001")
    path = saved(SOURCE, "my graph.npz")
    assert invoke(["fit", "--dataset", path, "--offline", "--time_limit", "60", "--out", "fitted"]) == 2
    message = capsys.readouterr().err
    assert "at least 0.00108 GB at once, and 0.001 GB are available" in message
    assert not Path("fitted").exists()
    words = shlex.split(message[message.index("goodb run") :])
    assert words[-2:] == ["--sampler", "neighbor"]
    assert invoke([*words[1:], "--max_epoch", "1"]) == 0
    with pytest.raises(UsageError, match='sampler="neighbor"'):
        fit(dataset=SOURCE)


def test_a_target_too_large_is_predicted_without_adapting(caplog, monkeypatch):
    target = community_graph(2000, seed=1, noise=1.2, homophily=0.95)
    monkeypatch.setenv(VARIABLE, "0.002")
    result = fit(dataset=SOURCE, target=replace(target, x=target.x / 4), select="id_val")
    assert "without adapting to it" in caplog.text
    assert "too large for InfoMax" in result.decisions[-1]["reason"]
    assert (result.saw, result.decisions[-1]["adaptation"]) == ("source", None)

    whole = load(result.runs[0].dir).predict_proba(target)
    monkeypatch.setattr(mapped, "VALUES_PER_BLOCK", 1000)
    np.testing.assert_allclose(load(result.runs[0].dir).predict_proba(target), whole, atol=1e-6)
