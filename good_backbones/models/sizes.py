"""Which graphs are too large for the candidates, which train and adapt on a whole graph at once."""

from ..api.graph import Graph
from ..config import Config
from ..devices import memory_of
from ..memory import whole_graph_bytes


def shortfall(graph: Graph, config: Config) -> str | None:
    """What a candidate with this configuration needs and lacks, in words. None if it may fit."""
    needed = whole_graph_bytes(graph.num_nodes, graph.num_edges, config.backbone.options["hidden_channels"])
    room = memory_of(graph.device)
    if needed <= room:
        return None
    size = f"{graph.num_nodes:,} nodes and {graph.num_edges:,} edges"
    return f"{size} need at least {needed / 1e9:.3g} GB at once, and {room / 1e9:.3g} GB are available"
