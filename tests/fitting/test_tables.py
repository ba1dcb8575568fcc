from dataclasses import replace

import numpy as np
import pytest

from good_backbones import fit, load
from support.labels import with_labels
from support.payments import payments
from support.shifted import community_graph, scrambled, with_split

pytestmark = pytest.mark.usefixtures("as_for_tables")
SOURCE = replace(with_split(community_graph(800, noise=0.7, homophily=0.4)), env_id=None)
TARGET = community_graph(400, seed=1, noise=0.7, homophily=0.4)


def test_ranks_take_over_on_a_graph_with_other_scales_and_only_there():
    rescaled = replace(TARGET, x=TARGET.x * np.float32([5, 1, 0.2] * 3) + np.float32([4, 0, -4] * 3))
    result = fit(dataset=SOURCE, target=rescaled, select="id_val")
    assert [one["adaptation"] for one in result.decisions] == [None, "Ranks"] and result.verdict == "unknown"
    assert result.mean["ood_test"] > 0.75 > 0.6 > result.unadapted["mean"]["ood_test"]
    model = load(result.runs[0].dir)
    assert model.predict(TARGET).attrs["adapted_by"] == []
    anew = model.predict(scrambled(rescaled))
    assert anew.attrs["adapted_by"] == ["Ranks"] and (anew["prediction"].astype(int) == TARGET.y).mean() > 0.75
    assert anew.attrs["estimate"] == pytest.approx(result.estimate) == model.diagnose().to_dict()["estimate"]
    lines = [block for block in result.blocks() if isinstance(block, str)]
    assert len(lines) < 10 and any(line.startswith("Verdict: unknown. ") and len(line) > 40 for line in lines)


@pytest.mark.parametrize("task", ["regression", "multilabel"])
def test_other_tasks_get_an_ensemble_and_an_estimate_of_their_metric(task):
    result = fit(dataset=with_labels(task, 800))
    scores = [
        one["validation"]["ood_val"] * (-1 if task == "regression" else 1) for one in result.tried if one["weight"]
    ]
    assert result.mean["ood_val"] * (-1 if task == "regression" else 1) > np.median(scores)
    estimate = result.estimates[result.metric]
    assert estimate["low"] < result.mean["ood_test"] < estimate["high"] and result.verdict == "holds"
    assert load(result.runs[0].dir).predict(with_labels(task, seed=1, split=False)).attrs["verdict"] == "holds"


def test_edge_features_reach_the_candidates():
    assert fit(dataset=payments(600), set={"dataset.edge_features": "amount"}).mean["id_test"] > 0.85
