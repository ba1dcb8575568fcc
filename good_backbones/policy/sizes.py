"""Which graphs are too large for the candidates, which train and adapt on a whole graph at once."""

import torch

from .. import memory
from ..api.graph import Graph
from ..config import Config


def shortfall(graph: Graph, config: Config, device: torch.device) -> str | None:
    """What a candidate with this configuration needs and lacks, in words. None if it may fit."""
    needed = memory.whole_graph_bytes(graph.num_nodes, graph.num_edges, config.backbone.options["hidden_channels"])
    room = torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else memory.limit()
    if needed <= room:
        return None
    size = f"{graph.num_nodes:,} nodes and {graph.num_edges:,} edges"
    return f"{size} need at least {needed / 1e9:.3g} GB at once, and {room / 1e9:.3g} GB are available"
