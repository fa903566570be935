"""Explain encoded inputs, whichever kind the model is."""

from typing import Any

from fieldguide.data.inputs import Inputs
from fieldguide.inspection.explanation import explain
from fieldguide.inspection.multi_label_explanation import explain_labels
from fieldguide.model.refresh import solved
from fieldguide.model.state import Model
from fieldguide.multilabel.state import MultiLabelModel


def explanations(
    model: Model | MultiLabelModel, predictor: Any, given: Inputs, features: Inputs, device: str, top: int = 3
) -> list[Any]:
    """``features`` are those of the inputs as ``given``, from which the words of texts are named."""
    texts = given.items if given.kind == "texts" else None
    if isinstance(model, MultiLabelModel):
        return explain_labels(model, predictor, features, top, texts)
    return explain(solved(model, device), predictor, features, top, texts)
