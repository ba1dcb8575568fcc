"""Final weights that a regularizer makes from those of many epochs, in place of the best epoch's."""

from typing import Any

import torch
from torch import nn
from torch.nn.utils import parameters_to_vector

from ..api.graph import Graph
from ..errors import UsageError
from ..nn.model import Model


class Averaging:
    """`state` is all that a resumed run needs."""

    def __init__(self, model: Model, name: str) -> None:
        self.model, self.name = model, name
        self.state: dict[str, Any] = {"memory": {}, "weights": None, "epoch": None, "stopped": False}

    @classmethod
    def of(cls, model: Model) -> "Averaging | None":
        names = [name for name, one in model.regularizers.items() if one.makes_weights]
        if len(names) > 1:
            raise UsageError(f"{names[0]} and {names[1]} both make the final weights. Use one of them.")
        return cls(model, names[0]) if names else None

    def observe(self, epoch: int, validation_loss: float) -> None:
        weights = parameters_to_vector(self.model.backbone.parameters()).detach().cpu()
        regularizer: Any = self.model.regularizers[self.name]
        if (made := regularizer.after_epoch(weights, validation_loss, self.state["memory"])) is not None:
            self.state.update(weights=made, epoch=epoch)

    @torch.no_grad()
    def apply(self, graph: Graph) -> None:
        """Put the weights into the model, and give its batch norms the statistics that go with them."""
        parameters = list(self.model.backbone.parameters())
        for parameter, values in zip(
            parameters, self.state["weights"].split([p.numel() for p in parameters]), strict=True
        ):
            parameter.copy_(values.view(parameter.shape))
        momenta = {norm: norm.momentum for norm in self.model.modules() if isinstance(norm, nn.BatchNorm1d)}
        for norm in momenta:
            norm.momentum = 1.0
        self.model(graph)
        for norm, momentum in momenta.items():
            norm.momentum = momentum
