import contextlib
import os

# Tests run side by side, and more threads than cores makes small operations very slow.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from hypothesis import settings

from support import SHARED

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder with real data and reference values."""
    if not (SHARED / "reference").is_dir():
        reason = f"no real data and reference values in {SHARED}; set GOODB_TEST_DATA"
        if os.environ.get("GOODB_REQUIRE_TEST_DATA"):
            pytest.fail(reason)
        pytest.skip(reason)
    return SHARED


@pytest.fixture(autouse=True)
def _private_folders(tmp_path, monkeypatch):
    """Keeps tests out of the checkout and of the user's own data and caches."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GOODB_DATA", str(tmp_path / "default-data"))
    monkeypatch.setenv("GOODB_CACHE", str(tmp_path / "default-cache"))


@pytest.fixture(params=["kernels", "portable"])
def both_paths(request):
    """Runs a test with the compiled kernels, and again on the path that a GPU takes."""
    from good_backbones import ops

    with ops.portable() if request.param == "portable" else contextlib.nullcontext():
        yield
