import pytest

from support.studies import InProcess


@pytest.fixture
def in_process(monkeypatch):
    """Every study's executor, until the test calls its `restore`."""
    from good_backbones.training import executors

    executor, real = InProcess(), executors.open_executor
    monkeypatch.setattr(executors, "open_executor", lambda *_: executor)
    executor.restore = lambda: monkeypatch.setattr(executors, "open_executor", real)
    return executor
