from torch import Tensor

from good_backbones.api.options import Positive
from good_backbones.nn import NodeNorm


class PairNorm(NodeNorm):
    """Centres the states and holds their mean squared length constant (Zhao and Akoglu 2020)."""

    def __init__(self, width: int, scale: Positive = 1.0, scale_individually: bool = False) -> None:
        super().__init__()
        self.scale = scale
        self.scale_individually = scale_individually

    def forward(self, x: Tensor) -> Tensor:
        x = x - x[: self.statistics_rows].mean(dim=0)
        if self.scale_individually:
            return self.scale * x / (1e-5 + x.norm(dim=1, keepdim=True))
        return x * (self.scale * (1e-5 + x[: self.statistics_rows].square().sum(dim=1).mean()).rsqrt())
