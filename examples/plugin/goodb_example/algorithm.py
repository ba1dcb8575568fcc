from good_backbones import Algorithm, hookimpl


class RiskRange(Algorithm):
    """Penalises the distance between the highest and the lowest risk of an environment."""

    needs_environments = True

    def __init__(self, ood_param=1.0):
        super().__init__()
        self.strength = ood_param

    def losses(self, run, batch, progress):
        losses = batch.losses(run(batch.graph).logits)
        risks = batch.risks(losses)
        return {"task": losses.mean(), "range": self.strength * (risks.max() - risks.min())}


@hookimpl
def register_algorithms(register):
    register("RiskRange", RiskRange)
