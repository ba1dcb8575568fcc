"""Any GNN backbone under any out-of-distribution algorithm."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from .api.hooks import hookimpl
from .errors import RunFailed, UsageError
from .moved import Finder

if TYPE_CHECKING:
    from .api.batch import Batch
    from .api.contracts import Algorithm, Backbone, Output, Regularizer, Run, Sampler, Tap
    from .api.dataset import Dataset, NodeData
    from .api.graph import Graph
    from .api.inference import Adaptation, Predictor, Target
    from .api.metric import Metric, Predictions
    from .api.task import Task
    from .data.description import Description, describe
    from .evaluation.diagnosis.diagnosis import Diagnosis
    from .models.fit import fit
    from .models.fit_result import FitResult
    from .models.prediction import diagnose, predict
    from .models.trained import TrainedModel, load
    from .storage.results import Result
    from .studies.comparison import compare
    from .studies.reports.report import Report, report
    from .training.experiment import run

__version__ = "0.1.0"

sys.meta_path.insert(0, Finder())

# Imported on first use, so that printing help does not load torch.
_LAZY = {
    "Adaptation": "api.inference",
    "Algorithm": "api.contracts",
    "Backbone": "api.contracts",
    "Batch": "api.batch",
    "Dataset": "api.dataset",
    "Description": "data.description",
    "Diagnosis": "evaluation.diagnosis.diagnosis",
    "FitResult": "models.fit_result",
    "Graph": "api.graph",
    "Metric": "api.metric",
    "NodeData": "api.dataset",
    "Output": "api.contracts",
    "Predictions": "api.metric",
    "Predictor": "api.inference",
    "Regularizer": "api.contracts",
    "Report": "studies.reports.report",
    "Result": "storage.results",
    "Run": "api.contracts",
    "Sampler": "api.contracts",
    "Tap": "api.contracts",
    "Target": "api.inference",
    "Task": "api.task",
    "TrainedModel": "models.trained",
    "compare": "studies.comparison",
    "describe": "data.description",
    "diagnose": "models.prediction",
    "fit": "models.fit",
    "load": "models.trained",
    "predict": "models.prediction",
    "report": "studies.reports.report",
    "run": "training.experiment",
}

__all__ = [
    "Adaptation",
    "Algorithm",
    "Backbone",
    "Batch",
    "Dataset",
    "Description",
    "Diagnosis",
    "FitResult",
    "Graph",
    "Metric",
    "NodeData",
    "Output",
    "Predictions",
    "Predictor",
    "Regularizer",
    "Report",
    "Result",
    "Run",
    "RunFailed",
    "Sampler",
    "Tap",
    "Target",
    "Task",
    "TrainedModel",
    "UsageError",
    "compare",
    "describe",
    "diagnose",
    "fit",
    "hookimpl",
    "load",
    "predict",
    "report",
    "run",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    """For completion in a notebook."""
    return sorted({*globals(), *__all__})
