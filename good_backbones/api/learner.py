"""A model that is not trained by gradients."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from .batch import Batch
from .dataset import CLASSIFICATION
from .inference import Predictor
from .options import NODE_LEVEL


class Learner(Predictor):
    """Register its class as a backbone. It learns in one call, and its `forward` then gives logits and features.

    `task` is set before any method is called. For labels other than classes, the logits are what `task.encode` gives.
    """

    differentiable: ClassVar[bool] = False
    tasks: ClassVar[tuple[str, ...]] = (CLASSIFICATION,)
    """The kinds of task that it serves, or `ANY_TASK`."""
    task_levels: ClassVar[tuple[str, ...]] = (NODE_LEVEL,)
    """With `graph` among them, it may be given a `GraphSet`."""
    hops: int | None = None
    """How far away a node can be and still count, by its features or degree. By default, any node may."""
    notes: Sequence[str] = ()
    """What a reader of its scores should know. `restore` may set them."""

    def learn(self, train: Batch, validation: Sequence[Batch], seed: int) -> Mapping[str, Any]:
        """What it learnt, as tensors, text and numbers in dicts and lists. That is stored, and no pickle.

        `validation` has a batch for each graph of the split that selects the model, as for stopping early.
        The batches hold labelled nodes only, and their `task` has the class weights of the run.
        """
        raise NotImplementedError

    def learn_again(self, train: Batch, seed: int) -> Mapping[str, Any]:
        """As `learn`, once it is restored, with nothing left to validate on: keep what validation chose before."""
        return self.learn(train, [train], seed)

    def restore(self, state: Mapping[str, Any]) -> None:
        """Become the model that `learn` returned. It is always called before `forward`, on another instance.

        The tensors may be on the CPU. Buffers and parameters are then moved to the graph's device.
        """
        raise NotImplementedError
