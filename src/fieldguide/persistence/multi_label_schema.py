"""The sections ``multi_label_predictor`` and ``multi_label_training``, key by key."""

from fieldguide.multilabel.predictor import F1Estimate, MultiLabelPredictor
from fieldguide.multilabel.scorer import Heads, Weighting
from fieldguide.multilabel.state import MarkedSamples, MultiLabelModel
from fieldguide.persistence.layout import Key, Layout
from fieldguide.persistence.schema import (
    ABOUT,
    ACTIONS,
    CHECK,
    CHECK_SAMPLE,
    HEAD,
    INPUTS,
    RAGGED,
    TRANSFORM,
    WORD_HEAD,
)

HEADS = Layout(
    Heads,
    Key("names", HEAD, optional=True),
    Key("features", HEAD, optional=True),
    "seen",
    Key("words", WORD_HEAD, optional=True),
)
WEIGHTING = Layout(Weighting, "weights", "bias", "ceilings", "cuts")
PREDICTOR = Layout(
    MultiLabelPredictor,
    "labels",
    Key("inputs", INPUTS),
    Key("transform", TRANSFORM),
    Key("heads", HEADS),
    Key("by_features", WEIGHTING),
    Key("with_words", WEIGHTING, optional=True),
    "columns",
    Key("about", ABOUT),
    Key("estimate", Layout(F1Estimate, "micro_f1", "standard_error"), optional=True),
    Key("check", CHECK, optional=True),
)

SAMPLES = Layout(
    MarkedSamples, Key("fingerprints", field="keys"), "features", "marks", "folds", Key("words", RAGGED, optional=True)
)
TRAINING = Layout(
    MultiLabelModel,
    Key("samples", SAMPLES),
    "topics",
    Key("pool", SAMPLES, optional=True),
    Key("chosen_fingerprints", field="chosen"),
    Key("actions", ACTIONS, optional=True),
    Key("check", CHECK_SAMPLE, optional=True),
)
