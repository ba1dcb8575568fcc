from collections import Counter

import pytest
import torch
from torch.testing import assert_close

from good_backbones import Graph, UsageError
from good_backbones.nn.editors import Editor, Editors, flip_edges
from support.graphs import awkward_graph, dense_adjacency, flat_weights, several_graphs, trained, trainer_for


def test_flips_remove_present_edges_and_add_absent_ones():
    graph = awkward_graph(weighted=True)
    flips = torch.rand(12, 12, generator=torch.Generator().manual_seed(0)) < 0.3
    before = dense_adjacency(graph)
    after = dense_adjacency(flip_edges(graph, flips.nonzero().T.flip(0)))
    assert (flips & (before > 0)).any()
    assert_close(after, torch.where(flips, (before == 0).double(), before))


@pytest.mark.parametrize("candidates", [None, 4])
def test_the_log_probability_is_that_of_the_draw(candidates):
    """Two nodes' ordered pairs of sources: the frequencies of many draws against the stated probabilities."""
    torch.manual_seed(0)
    editor = Editor(awkward_graph(6), 0, 6, candidates)
    editor.scores.data.normal_()
    draws = [editor.draw(2) for _ in range(4000)]
    counts = Counter(tuple(drawn[0].tolist()) for drawn in draws)
    others = draws[0][1:]
    stated = {pair: editor.log_probability(torch.cat([torch.tensor([pair]), others])).exp().item() for pair in counts}
    for pair, count in counts.items():
        assert count / 4000 == pytest.approx(stated[pair] / sum(stated.values()), abs=0.02)


@pytest.mark.parametrize("candidates", [None, 8])
def test_each_node_gets_distinct_sources_from_its_own_graph(candidates):
    torch.manual_seed(0)
    edges = torch.cat([torch.randint(20, (2, 80)), 20 + torch.randint(30, (2, 90))], dim=1)
    editor = Editor(Graph(torch.ones(50, 1), edges), 20, 30, candidates)
    source, target = editor.edges(editor.draw(candidates or 29))
    assert source.min() >= 20 and source.max() < 50 and (source != target).all()
    assert len((source * 50 + target).unique()) == 30 * (candidates or 29)


@pytest.mark.parametrize("candidates", [None, 8])
def test_editors_raise_the_risk_variance_over_random_edits(candidates):
    torch.manual_seed(0)
    y = torch.arange(16) % 2
    graph = Graph((2.0 * y - 1)[:, None], torch.stack([torch.arange(16), (torch.arange(16) + 2) % 16]))

    def risk(view):
        return torch.nn.functional.softplus(-3 * view.x * (view.mean_adjacency @ view.x)).mean()

    variances = []
    for lr in (1e-12, 0.1):
        editors = Editors(views=2, steps=1, flips=1, lr=lr, candidates=candidates)
        editors.attach(graph)
        variances.append(torch.stack([editors.explore(graph, risk).var() for _ in range(200)])[-50:].mean())
    assert variances[1] > 5 * variances[0]


def test_the_classifier_and_the_editors_are_both_trained():
    trainer = trainer_for(backbone="GCN", ood_alg="EERM", max_epoch=30)
    head = trainer.model.backbone.head.weight.clone()
    records = [trainer.run_epoch() for _ in range(30)]
    assert not trainer.model.backbone.head.weight.equal(head)
    assert records[-1]["scores"]["train"] > 0.8
    assert all(editor.scores.abs().max() > 0 for editor in trainer.algorithm.editors.editors)
    assert trainer.algorithm.batch.graph.num_nodes == len(trainer.batch.nodes)


def test_recomputing_the_views_changes_nothing():
    flags = {"ood_alg": "EERM", "regularizer": ["Mahalanobis", "DropEdge"], "extra_param": [3, 2, 2, 0.01]}
    held, recomputed = (trained(**flags, options={"ood.recompute": choice}) for choice in (False, True))
    assert_close(recomputed.model.state_dict(), held.model.state_dict())
    assert recomputed.history[-1]["losses"] == pytest.approx(held.history[-1]["losses"], rel=1e-5)


def test_a_penalty_is_averaged_over_the_views():
    flags = {"ood_alg": "EERM", "regularizer": "Dirichlet", "max_epoch": 1}
    few, many = (trained(**flags, options={"ood.views": k}).history[0]["losses"]["Dirichlet"] for k in (2, 8))
    assert many == pytest.approx(few, rel=0.1)


def test_beta_can_rise_tenfold():
    terms = []
    for rising in (False, True):
        trainer = trainer_for(ood_alg="EERM", options={"ood.rising": rising})
        terms.append(trainer.algorithm.losses(trainer.model, trainer.batch, 1.0))
    assert_close([terms[1]["task"], terms[1]["eerm"]], [10 * terms[0]["task"], terms[0]["eerm"]])


def test_several_training_graphs_have_their_own_editors():
    trainer = trained(data=several_graphs(), ood_alg="EERM", extra_param=[3, 1, 1, 0.01])
    assert [(e.first, len(e.scores)) for e in trainer.algorithm.editors.editors] == [(0, 40), (40, 43)] * 3
    assert flat_weights(trainer).isfinite().all()


def test_a_dense_editor_that_cannot_fit_is_refused_before_allocation():
    graph = Graph(torch.zeros(57_073, 1), torch.zeros(2, 0, dtype=torch.long))
    with pytest.raises(UsageError, match=r"242\.7 GiB .* ood\.editor=sparse"):
        Editors(views=5, steps=1, flips=1, lr=0.1, candidates=None).attach(graph)
