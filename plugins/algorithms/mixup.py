import torch
from torch import Tensor

from good_backbones import ANY_LEVEL, ANY_TASK, Algorithm, Batch, Run
from good_backbones.api.options import NODE_LEVEL, Positive

from .two_branch import TwoBranch, check_two_branch

_CHECKED_NODES = 1000


class Mixup(Algorithm):
    """Trains on blends of two nodes, each among its own neighbours, or of two graphs' read-outs (Wang et al. 2021)."""

    tasks = ANY_TASK
    task_levels = ANY_LEVEL

    def __init__(self, ood_param: Positive = 1.0) -> None:
        super().__init__()
        self.concentration = ood_param

    def prepare(self, run: Run, batch: Batch) -> None:
        if batch.graph.level != NODE_LEVEL:
            return
        graph = batch.graph.excerpt
        nodes = batch.nodes if graph is batch.graph else torch.arange(graph.num_nodes, device=graph.device)
        check_two_branch(run, graph, nodes[:_CHECKED_NODES])

    def losses(self, run: Run, batch: Batch, progress: float) -> dict[str, Tensor]:
        concentration = torch.tensor(self.concentration, dtype=torch.float64, device="cpu")
        share = float(torch.distributions.Beta(concentration, concentration).sample())
        partner = torch.randperm(len(batch.nodes), device=batch.nodes.device)
        if batch.graph.level == NODE_LEVEL:
            branches = TwoBranch(batch.nodes, batch.nodes[partner], share)
            logits = branches.mixed(run(batch.graph, branches).logits)
        else:  # the last layer is linear, so blending its outputs is blending its inputs
            logits = run(batch.graph).logits.index_select(0, batch.nodes)
            logits = share * logits + (1 - share) * logits.index_select(0, partner)
        own = batch.weighted(batch.task.losses(logits, batch.y))
        # Put in the partners' order, so that each loss gets the weight of the node whose label it uses.
        partners = batch.weighted(batch.task.losses(logits.index_select(0, partner.argsort()), batch.y))
        return {"task": share * own.mean() + (1 - share) * partners.mean()}
