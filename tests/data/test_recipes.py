import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from good_backbones import NodeData, UsageError
from good_backbones.api.dataset import UNLABELLED
from good_backbones.data.splits.shifts import BASE_RECIPE, aligned_nodes, apply_shift
from good_backbones_plugins.datasets.cbas import generate_cbas
from good_backbones_plugins.datasets.planetoid import read_planetoid
from good_backbones_plugins.datasets.webkb import read_webkb, webkb_recipe
from support.data_files import sizes, small_fields

GOOD_NAMES = {"train": "train", "id_val": "id_val", "id_test": "id_test", "ood_val": "val", "ood_test": "test"}


@pytest.fixture(scope="module", params=["cora_degree", "webkb_university"])
def case(request, shared):
    """A function that splits the graph, and what GOOD made of the same graph over ten seeds."""
    name, domain = request.param.split("_")
    graph = read_planetoid("Cora", shared / "data", True) if name == "cora" else read_webkb(shared / "data", True)
    recipe = BASE_RECIPE if name == "cora" else webkb_recipe(graph)
    arrays = dict(np.load(shared / f"reference/splits_{request.param}.npz"))
    np.testing.assert_array_equal(graph.y, arrays["y"])
    statistics = json.loads((shared / "reference/split_stats.json").read_text())[request.param]
    return lambda shift_type, seed=0: apply_shift(graph, domain, shift_type, seed, recipe), arrays, statistics


def test_covariate_matches_good(case):
    split, good, _ = case
    graph = split("covariate")
    assert sizes(graph) == [good[f"covariate/{name}_mask"][0].sum() for name in GOOD_NAMES.values()]
    np.testing.assert_array_equal(graph.domain_id, good["covariate/domain_id"][0])
    np.testing.assert_array_equal(graph.masks["ood_val"], good["covariate/val_mask"][0])
    np.testing.assert_array_equal(graph.masks["ood_test"], good["covariate/test_mask"][0])
    for train, env_id in zip(good["covariate/train_mask"], good["covariate/env_id"], strict=True):
        in_both = train & graph.masks["train"]
        np.testing.assert_array_equal(graph.env_id[in_both], env_id[in_both])


def test_no_shift_matches_good(case):
    split, good, _ = case
    graph = split("no_shift")
    assert sizes(graph) == [good[f"no_shift/{name}_mask"][0].sum() for name in ("train", "val", "test")]
    assert set(graph.env_id) == set(good["no_shift/env_id"][0])


def test_concept_is_distributed_as_in_good(case):
    split, good, statistics = case
    graphs = [split("concept", seed) for seed in range(100)]
    np.testing.assert_array_equal(graphs[0].domain_id, good["concept/domain_id"][0])
    np.testing.assert_array_equal(aligned_nodes(graphs[0].domain_id, graphs[0].y), good["agree"])

    def assert_same_mean(ours, theirs):
        error = np.std(ours) * np.sqrt(1 / len(ours) + 1 / len(theirs["values"]))
        assert abs(np.mean(ours) - theirs["mean"]) < 3.5 * error

    concept = statistics["concept"]
    for name, good_name in GOOD_NAMES.items():
        assert_same_mean([graph.masks[name].sum() for graph in graphs], concept["size"][good_name])
        assert_same_mean([good["agree"][graph.masks[name]].mean() for graph in graphs], concept["agree"][good_name])
    for env, theirs in concept["agree_by_env"].items():
        assert_same_mean([good["agree"][graph.env_id == int(env)].mean() for graph in graphs], theirs)


@given(st.integers(0, 1000), st.sampled_from(["no_shift", "covariate", "concept"]))
def test_every_labelled_node_is_in_one_split(seed, shift_type):
    graph = NodeData(**small_fields(300, seed))
    graph.y[::7] = UNLABELLED
    split = apply_shift(graph, "word", shift_type, seed)
    np.testing.assert_array_equal(sum(split.masks.values()), graph.y != UNLABELLED)
    np.testing.assert_array_equal(split.env_id >= 0, split.masks["train"])
    np.testing.assert_array_equal(apply_shift(graph, "word", shift_type, seed).env_id, split.env_id)
    assert (apply_shift(graph, "word", shift_type, seed + 1).masks["train"] != split.masks["train"]).any()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.arange(60) % 2, "2 distinct values, leaves .* empty"),
        (np.where(np.arange(60) < 3, np.nan, np.arange(60)), "3 labelled nodes have no value"),
    ],
)
def test_a_domain_that_cannot_split_is_refused(values, message):
    with pytest.raises(UsageError, match=message):
        apply_shift(replace(NodeData(**small_fields()), columns={"age": values}), "age", "covariate", 0)


def test_cbas_colours_follow_the_label_only_in_training():
    graphs = [generate_cbas("concept", seed) for seed in range(20)]
    agreement = {
        split: np.mean([(graph.domain_id == graph.y)[graph.masks[split]].mean() for graph in graphs])
        for split in ("train", "ood_val", "ood_test")
    }
    # A colour that is drawn at random is still right one time in four.
    assert agreement == pytest.approx({"train": 0.8875, "ood_val": 0.475, "ood_test": 0.25}, abs=0.03)


def test_cbas_houses_hang_on_distinct_base_nodes():
    source, target = generate_cbas("covariate", 0).edge_index
    links = (source >= 300) & (target < 300)
    assert sorted(source[links]) == list(range(300, 700, 5))
    assert len(set(target[links])) == 80
