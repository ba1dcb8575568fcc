import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from good_backbones import UsageError
from good_backbones_plugins.datasets.eerm_synthetic import eerm_cora


def test_draws_in_the_authors_layout(shared):
    shutil.copytree(shared / "data" / "Planetoid" / "Cora", "Planetoid/Cora")
    with pytest.raises(UsageError, match=r"0-gcn\.pkl is missing.*drive\.google"):
        eerm_cora(Path(), True, draw="files")
    Path("Planetoid/cora/gen").mkdir(parents=True)
    x, y = torch.randn(10, 2708, 4), torch.randint(10, (2708,))
    for env in range(10):
        Path(f"Planetoid/cora/gen/{env}-gcn.pkl").write_bytes(pickle.dumps((x[env].clone().requires_grad_(), y)))
    graphs = eerm_cora(Path(), True, draw="files").graphs
    assert [next(iter(graph.masks)) for graph in graphs] == ["train", "ood_val", *["ood_test"] * 8]
    np.testing.assert_array_equal([graph.x.toarray() for graph in graphs], x)
    np.testing.assert_array_equal(graphs[9].y, y)
    Path("Planetoid/cora/gen/3-gcn.pkl").write_bytes(pickle.dumps((x[0], y[1:])))
    with pytest.raises(UsageError, match=r"3-gcn\.pkl.*2,708 nodes"):
        eerm_cora(Path(), True, draw="files")
