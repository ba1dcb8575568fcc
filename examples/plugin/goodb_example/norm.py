from good_backbones import hookimpl
from good_backbones.nn import NodeNorm


class Centre(NodeNorm):
    """Subtracts a share of the mean over the nodes."""

    def __init__(self, width, share=1.0):
        super().__init__()
        self.share = share

    def forward(self, x):
        return x - self.share * x[: self.statistics_rows].mean(dim=0)


@hookimpl
def register_norms(register):
    register("Centre", Centre)
