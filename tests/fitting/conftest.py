from dataclasses import replace

import pytest

from good_backbones.models import choosing


@pytest.fixture(autouse=True)
def _short_candidates(monkeypatch):
    """The policy's candidates, for a few epochs."""
    short = [replace(one, settings={**one.settings, "train.max_epoch": 15}) for one in choosing.CANDIDATES]
    monkeypatch.setattr(choosing, "CANDIDATES", short)
