"""The built-in metrics. They are scored in every epoch, where scikit-learn's would take half of a small one."""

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
}


@hookimpl
def register_metrics(register: Register) -> None:
    for name, place in _CLASSES.items():
        register(name, f"{__name__}.{place}")
