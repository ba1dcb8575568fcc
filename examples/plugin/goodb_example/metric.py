import numpy as np

from good_backbones import Metric, hookimpl


class Brier(Metric):
    """Half the mean squared distance between the probabilities and the one-hot label."""

    title = "Brier score"
    higher_is_better = False

    def score(self, predictions):
        one_hot = np.eye(predictions.num_classes)[predictions.y]
        return float(np.square(predictions.probabilities - one_hot).sum(axis=1).mean() / 2)


@hookimpl
def register_metrics(register):
    register("brier", Brier)
