import json

import pytest
import torch

from good_backbones.cli import invoke
from good_backbones.cli.bench.contenders import OURS
from good_backbones.cli.bench.measure import Measurement, Timing
from good_backbones.cli.bench.pyg_models import MODELS, sparse_input
from support.graphs import trained


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("backbone", list(MODELS))
def test_the_baselines_are_our_models(backbone, sparse):
    if sparse and torch.__version__ < "2.4":
        pytest.skip("older PyG takes no CSR adjacency")
    trainer = trained(backbone=backbone, dropout_rate=0.0)
    ours, graph = trainer.model.backbone, trainer.batch.graph
    theirs = MODELS[backbone](12, 4, trainer.config.backbone.options, sparse)
    theirs.copy_weights(ours.state_dict())
    edges = sparse_input(graph.edge_index, graph.num_nodes) if sparse else graph.edge_index
    logits = [ours(graph)[0], theirs(graph.x, edges)]
    torch.testing.assert_close(*logits, atol=1e-4, rtol=1e-4)
    first_weights = [next(p for p in model.parameters() if 12 in p.shape) for model in (ours, theirs)]
    mine, other = (torch.autograd.grad(y.square().mean(), w)[0] for y, w in zip(logits, first_weights, strict=True))
    torch.testing.assert_close(mine, other.T, atol=1e-4, rtol=1e-3)


def test_the_command_measures_both_sides(capsys):
    arguments = "bench --shape GOOD-Twitch --backbone DGAT --scale 0.02 --quick --seconds 0 --threads 1 --json"
    assert invoke(arguments.split()) == 0
    (result,) = json.loads(capsys.readouterr().out)["results"]
    assert {name: timing["epochs"] for name, timing in result["timings"].items()} == {"good-backbones": 2, "PyG": 2}


def test_the_portable_path_is_timed_with_both_products_and_in_bf16(monkeypatch, capsys):
    def measure(shape, backbone, baselines, *_):
        seconds = {
            name: Timing(index / 100, 1, 10**6, index * 10**7) for index, name in enumerate([OURS, *baselines], 1)
        }
        return Measurement(0.005, seconds)

    monkeypatch.setattr("good_backbones.cli.bench.measure.measure", measure)
    monkeypatch.setenv("COLUMNS", "200")
    arguments = "bench --shape Photo --backbone GCN --quick --portable --precision bf16"
    assert invoke(arguments.split()) == 0
    out = " ".join(capsys.readouterr().out.split())
    assert "synthetic graphs" in out and "Photo GCN 10.0 20.0 30.0 5.0 40.0 4.0× 10 40 0.25" in out
