"""`goodb fit --select id_val` on the real shifts, beside its own candidates, with the error of each estimate.

    python benchmarks/real_shifts.py --dataset_root DIR --threads 1 --to results/fit.csv

The first suite and the regression tasks get one seed, and the second suite three. It resumes.
"""

import logging
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from suites import first_suite, parser_of, regression_suite, second_suite

import good_backbones
from good_backbones.storage.folders import RunFolder


def measure(fitted: good_backbones.FitResult, reading: dict) -> Iterator[dict]:
    """A row for each seed. The `plain` columns are of the candidate DGAT."""
    for run in fitted.runs:
        tried = {one["name"]: one for one in fitted.tried if one["dir"] and one["seed"] == run.seed}
        chosen = {name: RunFolder(Path(one["dir"])).read_result()["selected"]["id_val"] for name, one in tried.items()}
        decisions = (one for one in fitted.decisions if one["seed"] == run.seed and "ood_test" in one["target"])
        yield {
            "seed": run.seed,
            "metric": fitted.metric,
            "fit": run.scores["ood_test"],
            "unadapted": (run.unadapted or {"scores": run.scores})["scores"]["ood_test"],
            "adaptation": "+".join(one["adaptation"] or "" for one in decisions),
            **{name: one["scores"]["ood_test"] for name, one in chosen.items()},
            **_estimated("", RunFolder(Path(run.dir)).read_result()["diagnosis"], run.metrics["ood_test"]),
            **_estimated(
                "plain_",
                good_backbones.diagnose(tried["DGAT"]["dir"], **reading).to_dict(),
                chosen["DGAT"]["metrics"]["ood_test"],
            ),
        }


def _estimated(prefix: str, diagnosis: dict, truth: dict) -> dict:
    """Of the accuracy, or of a regression's error, and under `own` of the model's metric."""
    metric = diagnosis["metric"]
    found = {
        "truth": truth.get("accuracy", truth[metric]),
        "id_score": diagnosis["id_score"],
        **{f"estimate_{key}": value for key, value in diagnosis["estimate"].items()},
        "own_id_score": diagnosis["id_scores"][metric],
        **{f"own_{key}": value for key, value in diagnosis["estimates"][metric].items()},
        "verdict": diagnosis["verdict"],
    }
    return {prefix + name: value for name, value in found.items()}


def main() -> None:
    flags = vars(parser_of(__doc__).parse_args())
    only, to, root = flags.pop("only"), flags.pop("to"), Path(flags["dataset_root"])
    reading = {key: value for key, value in flags.items() if key != "out"}
    logging.disable(logging.WARNING)
    rows = []
    suites = {"first": first_suite(), "second": second_suite(root), "regression": regression_suite(root)}
    for suite, tasks in suites.items():
        for name in (name for name in tasks if any(word in name for word in only)):
            start = time.perf_counter()
            fitted = good_backbones.fit(select="id_val", runs=3 if suite == "second" else 1, **tasks[name], **flags)
            print(f"{name}: {fitted.mean['ood_test']:.4f}, in {time.perf_counter() - start:.0f} s", flush=True)
            rows += [{"suite": suite, "task": name, **row} for row in measure(fitted, reading)]
    if to:
        pd.DataFrame(rows).to_csv(to, index=False, float_format="%.5f")


if __name__ == "__main__":
    main()
