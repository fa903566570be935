"""Zero-shot classification: learn from the classes that have examples, recognise the others from a description."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fieldguide.base.errors import FieldguideWarning, InputError
    from fieldguide.classifier.estimator import MultiLabelClassifier, ZeroShotClassifier, load, updating
    from fieldguide.data import read_dataset, read_sheet
    from fieldguide.data.names import NONE
    from fieldguide.encoders import embed
    from fieldguide.encoders.cache import no_cache
    from fieldguide.evaluation.evaluate import evaluate
    from fieldguide.export.onnx import export_onnx
    from fieldguide.inspection.audit import Audit
    from fieldguide.methods import ESZSL, CARNet, ClassNormalization, Gaussian, Similarity
    from fieldguide.multilabel.predictions import MultiLabelPredictions
    from fieldguide.multilabel.predictor import MultiLabelPredictor
    from fieldguide.prediction.predictions import Predictions
    from fieldguide.prediction.predictor import Predictor
    from fieldguide.report.page import write_report
    from fieldguide.report.predictions import write_predictions
    from fieldguide.report.sorting import sort_into
    from fieldguide.web.review.app import review
    from fieldguide.web.server.app import serve

__version__ = "0.3.0"
__all__ = [
    "ESZSL",
    "NONE",
    "Audit",
    "CARNet",
    "ClassNormalization",
    "FieldguideWarning",
    "Gaussian",
    "InputError",
    "MultiLabelClassifier",
    "MultiLabelPredictions",
    "MultiLabelPredictor",
    "Predictions",
    "Predictor",
    "Similarity",
    "ZeroShotClassifier",
    "embed",
    "evaluate",
    "export_onnx",
    "load",
    "no_cache",
    "read_dataset",
    "read_sheet",
    "review",
    "serve",
    "sort_into",
    "updating",
    "write_predictions",
    "write_report",
]

_NAMES_BY_MODULE = {
    "base.errors": ["FieldguideWarning", "InputError"],
    "classifier.estimator": ["MultiLabelClassifier", "ZeroShotClassifier", "load", "updating"],
    "data": ["read_dataset", "read_sheet"],
    "export.onnx": ["export_onnx"],
    "web.review.app": ["review"],
    "web.server.app": ["serve"],
    "encoders": ["embed"],
    "encoders.cache": ["no_cache"],
    "evaluation.evaluate": ["evaluate"],
    "inspection.audit": ["Audit"],
    "methods": ["ESZSL", "CARNet", "ClassNormalization", "Gaussian", "Similarity"],
    "data.names": ["NONE"],
    "multilabel.predictions": ["MultiLabelPredictions"],
    "multilabel.predictor": ["MultiLabelPredictor"],
    "prediction.predictions": ["Predictions"],
    "prediction.predictor": ["Predictor"],
    "report.page": ["write_report"],
    "report.predictions": ["write_predictions"],
    "report.sorting": ["sort_into"],
}


def __getattr__(name: str) -> Any:
    """Import a name on first use, so that the command line and the predictor start quickly."""
    if name in ("data", "distributed", "methods", "metrics", "model_selection", "nn"):
        return import_module(f"{__name__}.{name}")
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__", "metrics"]
