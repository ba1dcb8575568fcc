from torch import Tensor, nn

from good_backbones.api.options import Few, Positive
from good_backbones.nn import BatchNorm, Linear


class DifferentiableGroupNorm(nn.Module):
    """Adds to each state its batch norm within softly assigned groups of nodes (Zhou et al. 2020)."""

    def __init__(self, width: int, groups: Few = 10, strength: Positive = 0.01) -> None:
        super().__init__()
        self.assignment = Linear(width, groups)
        self.norm = BatchNorm(groups * width)
        self.strength = strength

    def forward(self, x: Tensor) -> Tensor:
        by_group = self.assignment(x).softmax(dim=1).unsqueeze(2) * x.unsqueeze(1)
        return x + self.strength * self.norm(by_group.flatten(1)).view_as(by_group).sum(dim=1)
