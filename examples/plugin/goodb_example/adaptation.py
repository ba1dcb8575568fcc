from good_backbones import Adaptation, Output, Predictor, hookimpl
from good_backbones.api.options import Share


class Recentre(Adaptation):
    """Takes from the logits a share of their mean over the target's nodes."""

    def __init__(self, share: Share = 0.5):
        self.share = share

    def adapt(self, predictor, target, source):
        logits = predictor.evaluate(target.graph).logits
        return Shifted(predictor, -self.share * logits[target.nodes].mean(dim=0))


class Shifted(Predictor):
    def __init__(self, inner, offset):
        super().__init__(inner)
        self.inner = inner
        self.register_buffer("offset", offset)

    def forward(self, graph):
        logits, features = self.inner(graph)
        return Output(logits + self.offset, features)


@hookimpl
def register_adaptations(register):
    register("Recentre", Recentre)
