import pytest

import good_backbones
from support.accounts import accounts


@pytest.fixture(scope="session")
def fitted(tmp_path_factory):
    return good_backbones.fit(dataset=accounts(), domain="day", out=tmp_path_factory.mktemp("fit"))


@pytest.fixture(scope="session")
def network(tmp_path_factory):
    flags = {"backbone": "GraphSAGE", "max_epoch": 60, "out": tmp_path_factory.mktemp("run")}
    return good_backbones.run(dataset=accounts(), domain="day", **flags)
