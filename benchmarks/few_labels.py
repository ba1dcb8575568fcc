"""What 100 audited labels give on the second suite: intervals, conformal sets, and the gain of `fit --labels`.

    python benchmarks/few_labels.py --dataset_root DATA --to results/few-labels.csv

The true labels answer each draw. Sets and gains are measured on the nodes that were not drawn. Figures are times 100.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.stats import binomtest
from suites import parser_of, regression_suite, second_suite
from torch import Tensor

import good_backbones
from good_backbones import Task
from good_backbones.data.given_labels import GivenLabels
from good_backbones.evaluation.labels.conformal import Conformal
from good_backbones.evaluation.labels.correction import Correction, folds_of
from good_backbones.evaluation.labels.intervals import estimates_of
from good_backbones.evaluation.labels.sampling import Design
from good_backbones.models.diagnosing import held_out_subsets
from good_backbones.models.learnt import correction_inputs
from good_backbones.registry import catalogue

BUDGET = 100
FEWEST_NODES = 390


def intervals(task: Task, logits: Tensor, y: Tensor, draws: list[GivenLabels]) -> dict[str, float]:
    """ROC-AUC is measured where there are two classes."""
    names = ["mae"] if task.kind == "regression" else ["accuracy", "roc_auc"][: 1 + (task.num_classes == 2)]
    everyone, found = task.paired(logits, y), {}
    for name in names:
        metric = task.adapted_metric(catalogue().metric(name))
        truth = metric.score(everyone)
        each = [estimates_of({name: metric}, everyone[one.rows], one.weights, len(y)).get(name) for one in draws]
        found[f"{name}_coverage"] = np.mean([bool(one) and one.low <= truth <= one.high for one in each])
        found[f"{name}_width"] = np.mean([one.high - one.low for one in each if one])
    if "accuracy" in names:
        right = int((everyone.classes == everyone.y).sum())
        counts = np.random.default_rng(0).hypergeometric(right, len(y) - right, BUDGET, len(draws))
        found["wilson_width"] = np.mean([np.ptp(binomtest(one, BUDGET).proportion_ci(0.9, "wilson")) for one in counts])
    return found


def conformal_coverage(task: Task, logits: Tensor, y: Tensor, labels: GivenLabels) -> float:
    values, truth = task.decode(logits).numpy(), y.numpy()
    conformal = Conformal.calibrated(task, values[labels.rows], labels.y, labels.weights, 0.9)
    if task.kind == "regression":
        return np.delete(np.abs(values - truth) <= conformal.thresholds, labels.rows).mean()
    return np.delete(conformal.sets(values)[np.arange(len(y)), 0, truth], labels.rows).mean()


def gain(task: Task, logits: Tensor, features: Tensor, y: Tensor, labels: GivenLabels) -> float:
    """In the task's own metric, where more is better."""
    correction = Correction.learnt(task, logits, features, labels, folds_of(BUDGET))
    rest = np.delete(np.arange(len(y)), labels.rows)
    corrected = correction.applied(logits[rest], features[rest], np.full(len(rest), -1))
    change = task.score(corrected, y[rest]) - task.score(logits[rest, :, 0], y[rest])
    return change if task.scorer.higher_is_better else -change


def measured(task: Task, logits: Tensor, features: Tensor, y: Tensor, draws: int, fits: int) -> dict[str, float]:
    final, rng = logits[..., 0], np.random.default_rng(0)
    design = Design(task, final, BUDGET)
    drawn = [GivenLabels(rows, y.numpy()[rows], weights, 0) for rows, weights in map(design.draw, [rng] * draws)]
    found = intervals(task, final, y, drawn)
    found["conformal_coverage"] = np.mean([conformal_coverage(task, final, y, one) for one in drawn])
    gains = [gain(task, logits, features, y, one) for one in drawn[:fits]]
    found["mae_gain" if task.kind == "regression" else "gain"] = np.mean(gains) if fits else np.nan
    return {name: 100 * value for name, value in found.items()}


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--fits", type=int, default=8, help="On so many of the draws, the correction is learnt.")
    given = parser.parse_args()
    root, rows = Path(given.dataset_root), {}
    shared = {key: getattr(given, key) for key in ("dataset_root", "offline", "threads", "out")}
    for name, flags in {**second_suite(root), **regression_suite(root)}.items():
        if not any(word in name for word in given.only):
            continue
        model = good_backbones.load(good_backbones.fit(select="id_val", **flags, **shared).runs[0].dir)
        data, found, _ = model._infer(None)
        subsets = held_out_subsets(data)
        y = torch.cat([subset.y.cpu() for subset in subsets])
        if len(y) >= FEWEST_NODES:
            inputs = correction_inputs(data, subsets, found, model.seeds[0].members)
            rows[name] = {"nodes": len(y), **measured(model.task, *inputs, y, given.draws, given.fits)}
            print(name, {key: round(float(value), 1) for key, value in rows[name].items()}, flush=True)
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("task")
    print(table.drop(columns="nodes").agg(["mean", "min", "max"]).T.round(1).to_string())
    table.round(2).to_csv(given.to or "results/few-labels.csv")


if __name__ == "__main__":
    main()
