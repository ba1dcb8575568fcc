"""The learners and a network on the second suite and on the two regressions, with `--select id_val` and three seeds.

python benchmarks/tables.py --dataset_root DIR --to results/tables.csv
"""

from pathlib import Path

import pandas as pd
from suites import parser_of, regression_suite, second_suite

import good_backbones

FIVE_TABLES = ["bail", "credit", "county_time", "county_region", "tolokers"]
LEARNERS = {
    "Trees": ("Trees", {}),
    "Trees on ranks": ("Trees", {"model.ranks": True}),
    "RankedLinear": ("RankedLinear", {}),
}
NETWORKS = {name: (name, {}) for name in ("GraphSAGE", "DGAT")}


def measure(task: dict, backbone: str, settings: dict, flags: dict) -> dict:
    task = {**task, "set": {**task.get("set", {}), **settings}}
    result = good_backbones.run(**task, **flags, backbone=backbone, select="id_val", runs=3)
    scores = {split: result.mean[split] for split in ("id_val", "ood_test")}
    return {"metric": result.metric, **scores, "ood_test_std": result.std["ood_test"]}


def main() -> None:
    flags = vars(parser_of(__doc__).parse_args())
    only, to, root = flags.pop("only"), flags.pop("to"), Path(flags["dataset_root"])
    table = pd.DataFrame(
        {"task": name, "method": method, **measure(task, *chosen, flags)}
        for tasks, methods in ((second_suite(root), LEARNERS), (regression_suite(root), LEARNERS | NETWORKS))
        for name, task in tasks.items()
        for method, chosen in methods.items()
        if any(word in name for word in only)
    )
    scores = table.pivot_table("ood_test", "task", "method", sort=False)
    for label, names in (("five tables", FIVE_TABLES), ("airports", [name for name in scores.index if " to " in name])):
        if names and set(names) <= set(scores.index):
            scores.loc[f"Mean of the {label}"] = scores.loc[names].mean()
    print(scores.to_string(float_format="%.3f", na_rep=""))
    if to:
        table.to_csv(to, index=False, float_format="%.5f")


if __name__ == "__main__":
    main()
