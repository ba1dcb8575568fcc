"""What comes after training: a predictor, the target that it is for, and an adaptation of one to the other."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from ..ops import in_pieces
from ..ops.features import is_keeping_products
from .batch import Batch
from .contracts import Output, Trainable
from .dataset import CLASSIFICATION
from .graph import Graph
from .options import NODE_LEVEL
from .task import Task


class Target(NamedTuple):
    """A graph and the nodes to predict. It has no labels."""

    graph: Graph
    nodes: Tensor
    """Indices into `graph`."""


class Calibration(NamedTuple):
    """What the trained model's validation nodes showed."""

    temperature: float
    """Logits divided by this have the lowest loss there."""
    class_shares: list[float]
    """The mean of the probabilities that they then give."""


class Predictor(Trainable):
    """Turns a graph into logits and features. A trained model is one, and so are an adapted one and an ensemble."""

    task: Task
    """It says what the logits stand for."""
    calibration: Calibration
    """The `temperature` and the `class_shares` of the validation nodes."""
    differentiable: ClassVar[bool] = True
    """Whether a loss on its logits can train it."""

    def __init__(self, like: "Predictor | None" = None) -> None:
        """A predictor that is built on another passes that one, and takes over its task and calibration."""
        super().__init__()
        if like is not None:
            self.task, self.calibration = like.task, like.calibration

    def forward(self, graph: Graph) -> Output:
        """Logits and features of all nodes, with gradients."""
        raise NotImplementedError

    def evaluate(self, graph: Graph) -> Output:
        """A pass in evaluation mode, without gradients, and on a large graph in pieces."""
        with self._evaluating():
            return Output(*self(graph))

    def evaluate_logits(self, graph: Graph) -> Tensor:
        """Where the features are not needed, a large graph may take much less memory."""
        return self.evaluate(graph).logits

    def take_penalties(self) -> dict[str, Tensor]:
        """The backbone's own loss terms from the training passes since the last time."""
        inner = (part for part in self.children() if isinstance(part, Predictor))
        return {name: term for part in inner for name, term in part.take_penalties().items()}

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        was_training = self.training
        self.eval()
        try:
            with torch.no_grad(), nullcontext() if is_keeping_products() else in_pieces():
                yield
        finally:
            self.train(was_training)


class Adaptation:
    """Fits a trained model to one unlabelled target. It never changes the training or the stored weights."""

    tasks: ClassVar[tuple[str, ...]] = (CLASSIFICATION,)
    """The kinds of task that it serves, or `ANY_TASK`."""
    task_levels: ClassVar[tuple[str, ...]] = (NODE_LEVEL,)
    """`ANY_LEVEL` if it works on the predictor's outputs alone."""
    needs_source: ClassVar[bool] = False
    """Asks for the labelled training data. Results then say that both sides were seen."""
    needs_whole_graph: ClassVar[bool] = True
    """It holds gradients or hidden states of all nodes, and is refused where they would not fit in memory."""

    def check(self, predictor: Predictor) -> None:
        """Raise `UsageError` for a model that this cannot adapt. Also called before training, to fail early."""

    def adapt(self, predictor: Predictor, target: Target, source: Batch | None) -> Predictor:
        """`predictor` is a copy in evaluation mode: change it and return it, or return another that is built on it."""
        raise NotImplementedError
