"""The checks of an adaptation."""

import pickle
from dataclasses import replace
from functools import partial

import torch

from ..api.batch import Batch
from ..api.inference import Calibration, Predictor, Target
from ..config import Config
from ..evaluation.inference import adapted
from ..training.building import restore_model
from ..training.probe import random_graph
from .common import FEATURES, close, require, small_trainer, tensors_of, unchanged, weighted

_EPOCHS = 4


def shapes(config: Config) -> None:
    """The logits are finite and of the model's shape, on a second graph and on part of the training graph."""
    for one_logit in (False, True):
        trial = _Trial(config, one_logit)
        for target in (trial.target, Target(trial.source.graph, torch.arange(70, 90))):
            logits, features = trial.adapt(target).evaluate(target.graph)
            expected = [target.graph.num_nodes, trial.source.task.out_channels]
            require(
                list(logits.shape) == expected,
                f"The logits have shape {list(logits.shape)}; expected {expected}. See task.from_class_logits.",
            )
            require(logits.isfinite().all(), "The logits are NaN or infinite.")
            require(len(features) == len(logits), "The features must have one row for each node.")


def changes_predictions(config: Config) -> None:
    """It has an effect."""
    trial = _Trial(config)
    before, after = (one.evaluate(trial.target.graph).logits for one in (trial.model(), trial.adapt(trial.target)))
    require(not before.equal(after), "The logits are those of the unadapted model. Return the predictor that changed.")


def one_target_node(config: Config) -> None:
    """It copes with a target of one node."""
    trial = _Trial(config)
    target = trial.target._replace(nodes=torch.tensor([3]))
    require(trial.adapt(target).evaluate(target.graph).logits.isfinite().all(), "One target node gives NaN.")


def repeatable(config: Config) -> None:
    """A seed gives the same result."""
    trial = _Trial(config)
    first, second = (trial.adapt(trial.target).evaluate(trial.target.graph).logits for _ in range(2))
    require(first.equal(second), "One seed gives two results. Draw from torch's random stream, and keep no state.")


def inputs_unmodified(config: Config) -> None:
    """The graphs stay as they were."""
    trial = _Trial(config)
    source = {f"the source's {name}": one for name, one in tensors_of(trial.source.graph).items()}
    nodes = {"the target's nodes": trial.target.nodes, "the source's nodes": trial.source.nodes, "y": trial.source.y}
    with unchanged({**tensors_of(trial.target.graph), **source, **nodes}):
        trial.adapt(trial.target)


def can_be_saved(config: Config) -> None:
    """Its predictor gives the same output after pickling."""
    trial = _Trial(config)
    predictor = trial.adapt(trial.target)
    try:
        copy = pickle.loads(pickle.dumps(predictor))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise AssertionError(f"The predictor cannot be saved. Define its class at the module's top: {error}") from error
    require(close(*(one.evaluate(trial.target.graph).logits for one in (copy, predictor))), "A saved copy differs.")


class _Trial:
    def __init__(self, config: Config, one_logit: bool = False) -> None:
        trainer = small_trainer(replace(config, adaptations=()), one_logit)
        for _ in range(_EPOCHS):
            trainer.run_epoch()
        calibration = Calibration(**trainer.chosen("id_val")["calibration"])
        self.adaptations = config.adaptations
        self.source: Batch = trainer.batch
        self.target = Target(weighted(random_graph(FEATURES, 53, seed=1)), torch.arange(53))
        self.model = partial(
            restore_model, config, trainer.weights(), self.source.graph, self.source.task, 0, calibration
        )

    def adapt(self, target: Target) -> Predictor:
        return adapted(self.model(), self.adaptations, target, self.source, seed=0)
