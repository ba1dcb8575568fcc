"""The built-in tasks and metrics. Those are scored in every epoch, of which scikit-learn's would take half."""

from good_backbones import hookimpl
from good_backbones.api.hooks import Register

_CLASSES = {
    "accuracy": "counts:Accuracy",
    "balanced_accuracy": "counts:BalancedAccuracy",
    "macro_f1": "counts:MacroF1",
    "roc_auc": "ranking:RocAuc",
    "average_precision": "ranking:AveragePrecision",
    "log_loss": "confidence:LogLoss",
    "calibration_error": "confidence:CalibrationError",
    "micro_f1": "counts:MicroF1",
    "mae": "errors:MeanAbsoluteError",
    "rmse": "errors:RootMeanSquaredError",
    "r2": "errors:RSquared",
    "spearman": "errors:Spearman",
}


@hookimpl
def register_metrics(register: Register) -> None:
    for name, place in _CLASSES.items():
        register(name, f"{__name__}.{place}")


@hookimpl
def register_tasks(register: Register) -> None:
    register("classification", "good_backbones.api.task:Task", summary="One class for each node.")
    register("multilabel", "good_backbones.api.label_columns:Multilabel")
    register("regression", "good_backbones.api.label_columns:Regression")
