from dataclasses import replace
from typing import Literal

import torch
from torch import Tensor

from good_backbones import ANY_TASK, Algorithm, Batch, Output, Run
from good_backbones.api.options import Count, Few, NonNegative, Positive

from .graph_editors import Editors

_HELD_STATE_VALUES = 10**7
"""Up to this many nodes × feature width × views, holding all views' activations is cheap."""


class EERM(Algorithm):
    """Learned graph editors make the environments whose risk variance is minimised (Wu et al. 2022)."""

    tasks = ANY_TASK
    full_batch_only = True
    extra_params = ("views", "editor_steps", "flips", "editor_lr")

    def __init__(
        self,
        feature_channels: int,
        ood_param: NonNegative = 1.0,
        rising: bool = False,
        views: Few = 3,
        editor_steps: Few = 1,
        flips: Few = 1,
        editor_lr: Positive = 0.005,
        editor: Literal["sparse", "dense"] = "sparse",
        candidates: Count = 32,
        recompute: bool | None = None,
    ) -> None:
        super().__init__()
        self.feature_channels = feature_channels
        self.beta, self.rising = ood_param, rising
        self.recompute = recompute
        self.editors = Editors(views, editor_steps, flips, editor_lr, candidates if editor == "sparse" else None)

    def prepare(self, run: Run, batch: Batch) -> None:
        if batch.graph_sizes is None:
            nodes = torch.arange(len(batch.nodes), device=batch.nodes.device)
            graph, env = batch.graph.subgraph(batch.nodes), torch.zeros_like(nodes)
            self.batch = replace(batch, graph=graph, nodes=nodes, env=env)
        else:
            self.batch = batch if len(batch.graph_sizes) > 1 else replace(batch, env=torch.zeros_like(batch.env))
        self.editors.attach(self.batch.graph, batch.graph_sizes)
        if self.recompute is None:
            values = self.batch.graph.num_nodes * self.feature_channels * self.editors.views
            self.recompute = values > _HELD_STATE_VALUES

    def parameter_groups(self) -> list[dict]:
        return []  # the editors have an optimiser of their own

    def losses(self, run: Run, batch: Batch, progress: float) -> dict[str, Tensor]:
        risks = self.editors.explore(
            self.batch.graph, lambda view: run.recomputed(view, self._risk) if self.recompute else self._risk(run(view))
        )
        beta = self.beta * (1 + 9 * progress if self.rising else 1)
        return {"task": beta * risks.mean(), "eerm": risks.var()}

    def _risk(self, output: Output) -> Tensor:
        """The mean over the training graphs, which are the batch's environments."""
        return self.batch.risks(self.batch.losses(output.logits)).mean()
