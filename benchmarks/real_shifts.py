"""`goodb fit --select id_val` on the real shifts, beside its own candidates, with the error of each estimate.

    python benchmarks/real_shifts.py --dataset_root DIR --out runs/real-shifts-fit --to results/fit.csv

It resumes, and `--only` takes the tasks whose names hold a word. `--threads 1` lets two copies share the work.
"""

import argparse
import time
from pathlib import Path

import pandas as pd

import good_backbones
from good_backbones.config import load_yaml
from good_backbones.config.presets import shipped
from good_backbones.storage.folders import RunFolder

FURTHER = [
    {"label": "TwitchE", "dataset": "TwitchE"},
    {"label": "ChameleonFiltered", "dataset": "ChameleonFiltered"},
    {"label": "Minesweeper", "dataset": "Minesweeper"},
    *(
        {"label": f"CoauthorPhysics {domain}", "dataset": "CoauthorPhysics", "domain": domain}
        for domain in ("popularity", "locality", "density")
    ),
]


def measure(task: dict, flags: dict) -> dict:
    data = {key: task[key] for key in ("dataset", "domain") if key in task}
    data["set"] = {key: value for key, value in task.items() if "." in key}
    fitted = good_backbones.fit(select="id_val" if task["dataset"] != "TwitchE" else None, **data, **flags)
    test = "id_test" if fitted.mean["ood_test"] is None else "ood_test"
    records = {one["name"]: RunFolder(Path(one["dir"])).read_result() for one in fitted.tried if one["dir"]}
    chosen = {name: record["selected"][fitted.selection] for name, record in records.items()}
    plain = good_backbones.diagnose(
        next(one["dir"] for one in fitted.tried if one["name"] == "DGAT"), **_reading(flags)
    )
    return {
        "task": task["label"],
        "metric": fitted.metric,
        "fit": fitted.mean[test],
        "unadapted": (fitted.unadapted or {"mean": fitted.mean})["mean"][test],
        "adaptation": "+".join(
            sorted({one["adaptation"] for one in fitted.decisions if one["adaptation"] and test in one["target"]})
        ),
        **{name: one["scores"][test] for name, one in chosen.items()},
        "chosen_by_validation": max(chosen.values(), key=lambda one: one["scores"][fitted.selection])["scores"][test],
        "accuracy": fitted.metrics[test]["accuracy"],
        "id_score": fitted.id_score,
        **{f"estimate_{key}": value for key, value in fitted.estimate.items()},
        "verdict": fitted.verdict,
        "calibration_error": fitted.metrics[test]["calibration_error"],
        "plain_accuracy": chosen["DGAT"]["metrics"][test]["accuracy"],
        "plain_id_score": plain.id_score,
        **{f"plain_estimate_{key}": value for key, value in vars(plain.estimate).items()},
        "plain_verdict": plain.verdict,
        "plain_calibration_error": chosen["DGAT"]["metrics"][test]["calibration_error"],
    }


def _reading(flags: dict) -> dict:
    return {key: value for key, value in flags.items() if key != "out"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dataset_root")
    parser.add_argument("--offline", action="store_true")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--out", default="runs/real-shifts-fit")
    parser.add_argument("--only", nargs="+", default=[""])
    parser.add_argument("--to", type=Path)
    flags = vars(parser.parse_args())
    only, to = flags.pop("only"), flags.pop("to")
    tasks = [*load_yaml(shipped("studies", "parts", "real-shifts.yaml"))["datasets"], *FURTHER]
    rows = []
    for task in (task for task in tasks if any(word in task["label"] for word in only)):
        start = time.perf_counter()
        rows.append(row := measure(task, flags))
        seconds = time.perf_counter() - start
        print(f"{row['task']}: {row['fit']:.2%}, estimated {row['estimate_score']:.2%}, in {seconds:.0f} s")
    if to:
        pd.DataFrame(rows).to_csv(to, index=False, float_format="%.5f")


if __name__ == "__main__":
    main()
