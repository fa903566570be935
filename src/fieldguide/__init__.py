"""Zero-shot classification: learn from the classes that have examples, recognise the others from a description."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fieldguide.classifier import ZeroShotClassifier, load, updating
    from fieldguide.data import read_dataset, read_sheet
    from fieldguide.encoders import embed
    from fieldguide.errors import FieldguideWarning, InputError
    from fieldguide.evaluation.evaluate import evaluate
    from fieldguide.export import export_onnx
    from fieldguide.methods import ESZSL, CARNet, ClassNormalization, Gaussian
    from fieldguide.predictor import Predictor
    from fieldguide.report.page import write_report

__version__ = "0.1.0"
__all__ = [
    "ESZSL",
    "CARNet",
    "ClassNormalization",
    "FieldguideWarning",
    "Gaussian",
    "InputError",
    "Predictor",
    "ZeroShotClassifier",
    "embed",
    "evaluate",
    "export_onnx",
    "load",
    "read_dataset",
    "read_sheet",
    "updating",
    "write_report",
]

# Names are imported on first use, so that the command line and the predictor start quickly.
_HOMES = {
    "classifier": ("ZeroShotClassifier", "load", "updating"),
    "data": ("read_dataset", "read_sheet"),
    "encoders": ("embed",),
    "errors": ("FieldguideWarning", "InputError"),
    "evaluation.evaluate": ("evaluate",),
    "export": ("export_onnx",),
    "methods": ("ESZSL", "CARNet", "ClassNormalization", "Gaussian"),
    "predictor": ("Predictor",),
    "report.page": ("write_report",),
}


def __getattr__(name: str) -> Any:
    if name in ("data", "distributed", "methods", "metrics", "model_selection", "nn"):
        return import_module(f"fieldguide.{name}")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"fieldguide.{module}"), name)
    raise AttributeError(f"module 'fieldguide' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__", "metrics", "nn"]
