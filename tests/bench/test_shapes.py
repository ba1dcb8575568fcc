import numpy as np
import pytest

from good_backbones.cli.bench.shapes import STAND_INS, shape_named


def graph_of(shape):
    dataset = shape.dataset(shape.config("DGAT", 1, "runs"))
    return dataset.graphs[0], dataset.info.get("synthetic", False)


@pytest.mark.parametrize("name", STAND_INS)
def test_a_stand_in_has_the_size_of_the_real_graph(name, shared, tmp_path):
    real, made = (graph_of(shape_named(name, 1, str(root))) for root in (shared / "data", tmp_path))
    assert (real[1], made[1]) == (False, True)
    assert (made[0].x.shape, made[0].edge_index.shape) == (real[0].x.shape, real[0].edge_index.shape)
    assert made[0].x.nnz == pytest.approx(real[0].x.nnz, rel=0.02)


@pytest.mark.parametrize("name", STAND_INS)
def test_the_least_scale_gives_a_synthetic_graph(name, shared):
    assert graph_of(shape_named(name, 0.02, str(shared / "data")))[1]


def test_hubs_reach_half_the_graph():
    graph, _ = graph_of(shape_named("Hubs", 0.02, None))
    assert (np.bincount(graph.edge_index[1]) > 0.45 * graph.num_nodes).sum() == 4
