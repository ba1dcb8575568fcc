"""Large results share memory over time, and never while one of them is alive."""

import tracemalloc
from pathlib import Path

import pytest
import torch

import good_backbones
from good_backbones.ops import backend, buffers
from good_backbones.storage.checkpoints import load_state

ROWS = 1 << 13


def large(width=1024):
    return backend.empty((ROWS, width), torch.ones(1))


def test_a_released_result_is_taken_over():
    with buffers.reusing_buffers():
        large().fill_(7)
        assert large().eq(7).all()  # fresh pages would be zero


@pytest.mark.parametrize("keep", [lambda x: x, lambda x: x[5:].T, lambda x: x.numpy()[5:], lambda x: x.detach()])
def test_memory_that_something_refers_to_is_left_alone(keep):
    with buffers.reusing_buffers():
        kept = keep(large().fill_(7))
        large().fill_(1)
        assert (kept == 7).all()


def test_changing_sizes_do_not_pile_up_and_nothing_stays_afterwards():
    one = ROWS * 1024 * 4
    tracemalloc.start()
    try:
        with buffers.reusing_buffers():
            for width in range(1024, 1034):
                large(width)
            outliving = large()
        del outliving
        held, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < one / 10 and one <= peak < 1.5 * one


@pytest.mark.parametrize("backbone", ["DGAT", "GAT"])
def test_training_ends_with_the_same_weights(monkeypatch, backbone):
    def weights(out):
        (run,) = good_backbones.run(backbone=backbone, max_epoch=4, out=out, device="cpu").runs
        return load_state(Path(run.dir, "last.safetensors"))

    plain = weights("plain")
    monkeypatch.setattr(backend, "_HUGE_PAGE_BYTES", 1)
    monkeypatch.setattr(buffers, "_RECYCLED_BY_MALLOC_BYTES", 1)
    torch.testing.assert_close(weights("reusing"), plain, rtol=0, atol=0)
