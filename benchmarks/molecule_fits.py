"""`goodb fit` on molecules, beside its own candidates, with the error of each estimate.

    python benchmarks/molecule_fits.py --dataset_root DIR --threads 1 --to results/molecule-fits.csv

One seed. DIR also holds the folders `ExpansionRx` and `LoHi`. It resumes, and `seconds` then counts only what was left.
"""

import logging
import time
from pathlib import Path

import pandas as pd
from suites import parser_of

import good_backbones
from good_backbones.storage.folders import RunFolder


def tasks(root: Path) -> dict[str, dict]:
    def pair(folder: str, source: str, target: str, **flags: str) -> dict:
        return {"dataset": root / folder / f"{source}.csv.gz", "target": root / folder / f"{target}.csv.gz", **flags}

    logd, drd2 = (
        {"label_column": "LogD", "task": "regression"},
        {"label_column": "value", "metric": "average_precision"},
    )
    return {
        **{name: {"dataset": name} for name in ("BACE", "BBBP", "Tox21")},
        **{f"GOODHIV {domain}": {"dataset": "GOODHIV", "domain": domain} for domain in ("scaffold", "size")},
        **{name: {"dataset": name} for name in ("ESOL", "Lipophilicity")},
        "ExpansionRx LogD": pair("ExpansionRx", "expansion_data_train", "expansion_data_test", **logd),
        **{f"DRD2-Hi {fold}": pair("LoHi/hi/drd2", f"train_{fold}", f"test_{fold}", **drd2) for fold in (1, 2, 3)},
    }


def measure(fitted: good_backbones.FitResult) -> dict:
    (run,), estimate = fitted.runs, fitted.estimates[fitted.metric]
    chosen = {one["name"]: RunFolder(Path(one["dir"])).read_result()["selected"] for one in fitted.tried if one["dir"]}
    return {
        "metric": fitted.metric,
        "fit": run.scores["ood_test"],
        "validation": run.scores[fitted.selection],
        **{f"estimate_{key}": value for key, value in estimate.items()},
        "verdict": fitted.verdict,
        **{name: one[fitted.selection]["scores"]["ood_test"] for name, one in chosen.items()},
    }


def main() -> None:
    flags = vars(parser_of(__doc__).parse_args())
    only, to, rows = flags.pop("only"), flags.pop("to"), []
    logging.disable(logging.WARNING)
    for name, task in tasks(Path(flags["dataset_root"])).items():
        if any(word in name for word in only):
            start, fitted = time.perf_counter(), good_backbones.fit(**task, **flags)
            rows.append({"task": name, "seconds": round(time.perf_counter() - start), **measure(fitted)})
            weights = [f"{one['weight']:.0%} {one['name']} {one['validation']}" for one in fitted.tried]
            print(f"{name}, {rows[-1]['seconds']} s, validation {rows[-1]['validation']:.4f}:", *weights, flush=True)
    if to:
        pd.DataFrame(rows).to_csv(to, index=False, float_format="%.5f")


if __name__ == "__main__":
    main()
