"""Any GNN backbone under any out-of-distribution algorithm."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .api.hooks import hookimpl
from .errors import RunFailed, UsageError

if TYPE_CHECKING:
    from .api.batch import Batch
    from .api.contracts import Algorithm, Backbone, Output, Regularizer, Run, Tap
    from .api.dataset import Dataset, NodeData
    from .api.graph import Graph
    from .api.task import Task
    from .training.experiment import run
    from .training.prediction import predict
    from .training.results import Result

__version__ = "0.1.0"

# Imported on first use, so that printing help does not load torch.
_LAZY = {
    "Algorithm": "api.contracts",
    "Backbone": "api.contracts",
    "Batch": "api.batch",
    "Dataset": "api.dataset",
    "Graph": "api.graph",
    "NodeData": "api.dataset",
    "Output": "api.contracts",
    "Regularizer": "api.contracts",
    "Result": "training.results",
    "Run": "api.contracts",
    "Tap": "api.contracts",
    "Task": "api.task",
    "predict": "training.prediction",
    "run": "training.experiment",
}

__all__ = [
    "Algorithm",
    "Backbone",
    "Batch",
    "Dataset",
    "Graph",
    "NodeData",
    "Output",
    "Regularizer",
    "Result",
    "Run",
    "RunFailed",
    "Tap",
    "Task",
    "UsageError",
    "hookimpl",
    "predict",
    "run",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
