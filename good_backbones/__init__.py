"""Any GNN backbone under any out-of-distribution algorithm."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from .api.hooks import hookimpl as hookimpl
from .errors import RunFailed as RunFailed
from .errors import UsageError as UsageError
from .moved import Finder

if TYPE_CHECKING:
    from .api.batch import Batch as Batch
    from .api.contracts import Algorithm as Algorithm
    from .api.contracts import Backbone as Backbone
    from .api.contracts import Output as Output
    from .api.contracts import Regularizer as Regularizer
    from .api.contracts import Run as Run
    from .api.contracts import Sampler as Sampler
    from .api.contracts import Tap as Tap
    from .api.dataset import Dataset as Dataset
    from .api.dataset import NodeData as NodeData
    from .api.graph import Graph as Graph
    from .api.graph_set import GraphSet as GraphSet
    from .api.inference import Adaptation as Adaptation
    from .api.inference import Predictor as Predictor
    from .api.inference import Target as Target
    from .api.label_columns import LabelColumns as LabelColumns
    from .api.label_columns import Multilabel as Multilabel
    from .api.label_columns import Regression as Regression
    from .api.learner import Learner as Learner
    from .api.metric import Metric as Metric
    from .api.metric import Predictions as Predictions
    from .api.options import ANY_LEVEL as ANY_LEVEL
    from .api.options import ANY_TASK as ANY_TASK
    from .api.packed import PackedGraphs as PackedGraphs
    from .api.task import Task as Task
    from .data.description import Description as Description
    from .data.description import describe as describe
    from .evaluation.diagnosis.diagnosis import Diagnosis as Diagnosis
    from .models.explaining.explanation import Explanation as Explanation
    from .models.fit import fit as fit
    from .models.fit_result import FitResult as FitResult
    from .models.prediction import audit as audit
    from .models.prediction import diagnose as diagnose
    from .models.prediction import explain as explain
    from .models.prediction import export as export
    from .models.prediction import predict as predict
    from .models.trained import TrainedModel as TrainedModel
    from .models.trained import load as load
    from .storage.results import Result as Result
    from .studies.comparison import compare as compare
    from .studies.reports.report import Report as Report
    from .studies.reports.report import report as report
    from .training.experiment import run as run

__version__ = "0.1.0"

sys.meta_path.insert(0, Finder())

# Imported on first use, so that printing help does not load torch.
_BY_MODULE = {
    "api.batch": "Batch",
    "api.contracts": "Algorithm Backbone Output Regularizer Run Sampler Tap",
    "api.dataset": "Dataset NodeData",
    "api.graph": "Graph",
    "api.graph_set": "GraphSet",
    "api.inference": "Adaptation Predictor Target",
    "api.label_columns": "LabelColumns Multilabel Regression",
    "api.learner": "Learner",
    "api.options": "ANY_LEVEL ANY_TASK",
    "api.packed": "PackedGraphs",
    "api.metric": "Metric Predictions",
    "api.task": "Task",
    "data.description": "Description describe",
    "evaluation.diagnosis.diagnosis": "Diagnosis",
    "models.fit": "fit",
    "models.fit_result": "FitResult",
    "models.explaining.explanation": "Explanation",
    "models.prediction": "audit diagnose explain export predict",
    "models.trained": "TrainedModel load",
    "storage.results": "Result",
    "studies.comparison": "compare",
    "studies.reports.report": "Report report",
    "training.experiment": "run",
}
_LAZY = {name: module for module, names in _BY_MODULE.items() for name in names.split()}

if not TYPE_CHECKING:  # a type checker reads the imports above
    __all__ = sorted([*_LAZY, "RunFailed", "UsageError", "hookimpl"])


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    """For completion in a notebook."""
    return sorted({*globals(), *_LAZY})
