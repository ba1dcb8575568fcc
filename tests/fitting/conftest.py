import pytest

from good_backbones.models.policy import Policy


@pytest.fixture(autouse=True)
def _short_candidates(monkeypatch):
    """The policy's candidates, for a few epochs."""
    policy = Policy.current()
    short = policy.model_copy(update={"candidates": [one.with_epochs(15) for one in policy.candidates]})
    monkeypatch.setattr(Policy, "current", lambda: short)
