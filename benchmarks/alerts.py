"""What a threshold for a recall of 0.8 gives, when it is set with 200 audited labels.

    python benchmarks/alerts.py --dataset_root DIR

The true labels answer each audit, which has a seed of its own.
"""

import logging
from pathlib import Path

import pandas as pd
from suites import parser_of, second_suite

import good_backbones

RECALL, BUDGET = 0.8, 200


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--draws", type=int, default=20)
    given, tasks = parser.parse_args(), ("credit", "tolokers")
    shared = {key: getattr(given, key) for key in ("dataset_root", "offline", "threads", "out")}
    logging.disable(logging.WARNING)
    for name in tasks:
        fitted = good_backbones.fit(select="id_val", **second_suite(Path(given.dataset_root))[name], **shared)
        model, positive, rows = good_backbones.load(fitted.runs[0].dir), fitted.dataset["positive_class"], []
        truth = model.predict().query("split == 'ood_test'").set_index("id")["label"]
        for seed in (None, *range(given.draws)):
            audit = None if seed is None else model.audit(budget=BUDGET, random_seed=seed)
            labels = None if audit is None else audit.assign(label=audit["id"].map(truth))
            table = model.predict(labels=labels, min_recall=RECALL)
            test, expected = table.query("split == 'ood_test'"), table.attrs["alerts"]["recall"]
            recall = test["alert"][test["label"] == positive].mean()
            rows.append({"recall": recall, "held": expected["low"] <= recall <= expected["high"]})
        found = pd.DataFrame(rows[1:])
        print(
            f"{name}: a recall of {found['recall'].mean():.3f} ± {found['recall'].std():.3f}, inside its interval in "
            f"{found['held'].mean():.0%} of the draws. Without labels it is {rows[0]['recall']:.3f}."
        )


if __name__ == "__main__":
    main()
