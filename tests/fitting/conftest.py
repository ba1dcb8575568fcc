import pytest

from good_backbones.models.policy import Policy

SHIPPED = Policy.current()


def shortened(monkeypatch, candidates, **changes):
    short = [one if one.features == "narrow" else one.with_epochs(15) for one in candidates]
    monkeypatch.setattr(Policy, "current", lambda: SHIPPED.model_copy(update={"candidates": short, **changes}))


@pytest.fixture(autouse=True)
def _as_for_words(monkeypatch):
    """The policy for wide features, on these narrow graphs and for a few epochs."""
    networks = [one for one in SHIPPED.candidates if one.features != "narrow"]
    shortened(monkeypatch, networks, adapting=SHIPPED.adapting.model_copy(update={"features": "any"}))


@pytest.fixture
def as_for_tables(_as_for_words, monkeypatch):
    shortened(monkeypatch, SHIPPED.candidates)
