"""A damaged file is named, with its remedy, and nothing is computed from it."""

import json
import shutil
import signal
from pathlib import Path

import pytest

from good_backbones import UsageError, predict, run
from good_backbones.config import resolve_flags
from good_backbones.training.experiment import run_config
from support.graphs import SMALL

FLAGS = {"max_epoch": 3, "set": SMALL}
RELEASED = Path(__file__).parent / "format-1"


def zeroed(content):
    return content[:-700] + bytes(600) + content[-100:]


def edited(change):
    def edit(content):
        change(record := json.loads(content))
        return json.dumps(record).encode()

    return edit


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[:200],
        edited(lambda record: record.pop("selected")),
        edited(lambda record: record.pop("epochs_trained")),
        edited(lambda record: record.update(notes=None)),
        edited(lambda record: record["selected"]["id_val"]["scores"].update(ood_test=0.99)),
    ],
)
def test_result(damage):
    path = Path(run(**FLAGS).runs[0].dir) / "result.json"
    path.write_bytes(damage(path.read_bytes()))
    for use in (lambda: run(**FLAGS), lambda: predict(path.parent)):
        with pytest.raises(UsageError, match=r"result\.json.*delete it"):
            use()
    path.unlink()
    assert run(**FLAGS).runs[0].epochs_trained == 3


@pytest.mark.parametrize("damage", [zeroed, lambda content: content[:-50], lambda content: b""])
def test_checkpoint(damage):
    path = Path(run(**FLAGS).runs[0].dir) / "id_val.safetensors"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UsageError, match=r"id_val\.safetensors.*train again"):
        predict(path.parent)


def test_a_released_checkpoint_without_a_checksum():
    path = next(Path(shutil.copytree(RELEASED, "study")).rglob("seed110")) / "id_val.safetensors"
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    path.write_bytes(content[: start + 200] + bytes(len(content) - start - 200))
    with pytest.raises(UsageError, match=r"id_val\.safetensors is damaged"):
        predict(path.parent)


def test_resume_file():
    def stop(_seed, _record):
        signal.raise_signal(signal.SIGTERM)

    with pytest.raises(KeyboardInterrupt):
        run_config(resolve_flags(FLAGS), on_epoch=stop)
    (path,) = Path("runs").rglob("resume.safetensors")
    path.write_bytes(path.read_bytes().replace(b'\\"epoch\\", 1]', b'\\"epoch\\", 2]'))
    with pytest.raises(UsageError, match=r"resume\.safetensors is damaged.*Delete it"):
        run(**FLAGS)
