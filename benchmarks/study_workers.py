"""How much faster two local workers finish a study of small runs than one.

Run it on an idle machine with two cores or more: python benchmarks/study_workers.py
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time


def timed_study(jobs: int, runs: int, epochs: int) -> tuple[float, list]:
    """The whole command, with the start of the driver and of its workers."""
    command = [sys.executable, "-m", "good_backbones", "compare", "--device", "cpu", "--threads", "1", "--json"]
    command += ["--backbone", "GCN", "--backbone", "DGAT", "--ood_alg", "ERM", "--ood_alg", "VREx"]
    command += ["--runs", str(runs), "--max_epoch", str(epochs), "--jobs", str(jobs)]
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        done = subprocess.run([*command, "--out", out], check=True, stdout=subprocess.PIPE)
        seconds = time.perf_counter() - start
    rows = json.loads(done.stdout)["tables"][0]["rows"]
    return seconds, [run["scores"] for row in rows for run in row["runs"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10, help="seeds of each of the four cells")
    parser.add_argument("--epochs", type=int, default=200)
    arguments = parser.parse_args()
    timed_study(1, 1, 1)  # fills the caches of the disk and of the compiled kernels
    (one, scores), (two, scores_of_two) = (timed_study(jobs, arguments.runs, arguments.epochs) for jobs in (1, 2))
    if scores != scores_of_two:
        sys.exit("The scores depend on the number of workers.")
    print(f"{len(scores)} runs of {arguments.epochs} epochs on SpuriousSBM, with the same scores")
    print(f"one worker {one:.1f} s, two workers {two:.1f} s: {one / two:.2f} times faster")


if __name__ == "__main__":
    main()
