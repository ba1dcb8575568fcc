from good_backbones import Regularizer, hookimpl
from good_backbones.api.options import NonNegative


class StateDecay(Regularizer):
    """Penalises the mean square of each hidden state."""

    def __init__(self, weight: NonNegative = 0.01):
        super().__init__()
        self.weight = weight

    def penalty(self, layers, graph):
        return self.weight * sum(state.square().mean() for state in layers)


@hookimpl
def register_regularizers(register):
    register("StateDecay", StateDecay)
