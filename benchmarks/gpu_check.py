"""What `make gpu-check` runs: the device check of this checkout, whether or not the package is installed.

python benchmarks/gpu_check.py --help
"""

import os
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def stand_in_for_installing(site):
    """An installation would rename two folders and declare the plugins. Child processes must find them too."""
    for name in ("plugins", "configs"):
        (site / f"good_backbones_{name}").symlink_to(ROOT / name)
    (info := site / "good_backbones-0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: good-backbones\nVersion: 0\n")
    declared = (ROOT / "pyproject.toml").read_text(encoding="utf-8").split("[project.entry-points.good_backbones]")[1]
    (info / "entry_points.txt").write_text("[good_backbones]" + declared.split("\n[")[0].replace('"', ""))
    sys.path[:0] = paths = [str(site), str(ROOT)]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*paths, os.environ.get("PYTHONPATH")]))


def keep_bytecode(folder):
    """Where Python may not write its bytecode, each of the benchmark's many processes would compile torch again."""
    if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):
        sys.dont_write_bytecode = False
        sys.pycache_prefix = os.environ["PYTHONPYCACHEPREFIX"] = str(folder)


if __name__ == "__main__":
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as site:
        stand_in_for_installing(Path(site))
        keep_bytecode(Path(site, "bytecode"))
        try:
            from device_check.command import main
        except ModuleNotFoundError as error:
            sys.exit(f"{sys.executable} lacks {error.name}. Install it or put it on PYTHONPATH; see docs/scale.md.")
        sys.exit(main(started=started))
