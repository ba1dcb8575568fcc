"""The time of an epoch of A2GNN from ACMv9 to Citationv1, with PyGDA's settings for that pair, and the peak memory.

python benchmarks/a2gnn_epoch.py --dataset_root DIR
"""

import argparse
import resource
import sys
import time

from good_backbones import Predictor
from good_backbones.api.inference import Calibration
from good_backbones.config import resolve_flags
from good_backbones.evaluation.problem import Problem
from good_backbones_plugins.adaptations.a2gnn import A2GNN

EPOCHS = 30


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dataset_root")
    parser.add_argument("--offline", action="store_true")
    problem = Problem.load(resolve_flags({"dataset": "ArnetMiner", **vars(parser.parse_args())}))
    untrained = Predictor()
    untrained.task, untrained.calibration = problem.task, Calibration(1.0, [])
    for steps in (1, EPOCHS):  # the first prepares the graphs and loads the kernels
        start = time.perf_counter()
        method = A2GNN(weight=5, hops=5, layers=1, lr=0.005, steps=steps)
        method.adapt(untrained, problem.subsets_in("ood_test")[0].target, problem.batch)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{(time.perf_counter() - start) / EPOCHS:.3f} s an epoch, {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
