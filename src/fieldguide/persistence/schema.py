"""The sections that need NumPy alone, key by key: the predictor, the classes and the sample index.

Every key here is part of the format, which docs/model-file.md describes. The names in memory are not.
"""

from fieldguide.base.fingerprints import ROW_HASHES
from fieldguide.base.ragged import Ragged
from fieldguide.data.classes import ClassTable, Column
from fieldguide.data.encoder_spec import EncoderSpec
from fieldguide.head import Head
from fieldguide.model.actions import ActionLog
from fieldguide.model.check_sample import CheckSample
from fieldguide.model.registry import ClassRegistry
from fieldguide.novelty.detector import Detector, Familiarity
from fieldguide.novelty.of_marks import QuadraticRegression, StrangerScorer
from fieldguide.persistence.container import Record
from fieldguide.persistence.layout import Conversion, Key, Layout, list_of
from fieldguide.prediction.adaptation import Adaptation
from fieldguide.prediction.check import Check
from fieldguide.prediction.gate import Gate
from fieldguide.prediction.input_format import InputFormat
from fieldguide.prediction.predictor import About, Predictor
from fieldguide.prediction.prior import Prior
from fieldguide.prediction.sample_index import SampleIndex
from fieldguide.statistics.transform import FeatureTransform
from fieldguide.validation.estimate import Estimate
from fieldguide.words.scorer import WordHead, WordScorer
from fieldguide.words.tfidf import TfidfHead

ENCODER = Conversion(EncoderSpec.record, EncoderSpec.from_record)
HEAD = Layout(Head, "weight", "bias")

INPUTS = Layout(
    InputFormat, "kind", "feature_size", "feature_names", Key("encoder", ENCODER, optional=True), "text_columns"
)
TRANSFORM = Layout(FeatureTransform, "shift", "scale", "limit", "arcsinh", "squares", "root", "unit", "centre")
GATE = Layout(Gate, "gated", Key("reference", HEAD), Key("dropped", HEAD))
ADAPTATION = Layout(Adaptation, "weight", Key("head", HEAD), "from_prior")
DETECTOR = Layout(Detector, "origin", "projection", Key("anchors", HEAD), "distances", "logits")
NOVELTY = Layout(
    Familiarity, Key("of_seen", DETECTOR, optional=True), Key("of_unseen", DETECTOR, optional=True), "expects_unseen"
)
WORD_HEAD = Layout(WordHead, "weight", "bias", "scale")
WORDS = Layout(
    WordScorer,
    "average_weight",
    Key("learned", WORD_HEAD, optional=True),
    Key("tfidf", Layout(TfidfHead, "tokens", "idf", "weight"), optional=True),
    Key("named", WORD_HEAD, optional=True),
    "columns",
)
PRIOR = Layout(Prior, "offsets", "class_logits", "balance", "unseen_share")
ESTIMATE = Layout(
    Estimate,
    "seen",
    "unseen",
    "harmonic",
    "seen_standard_error",
    "unseen_standard_error",
    "harmonic_standard_error",
    "held_out_classes",
)
ABOUT = Layout(
    About,
    "method",
    "settings",
    "seed",
    "samples",
    Key("chosen_samples", field="chosen"),
    "updates",
    Key("retained_samples", field="retained"),
    "retained_statistics",
    Key("estimate", ESTIMATE, optional=True),
)
CHECK = Layout(Check, "is_correct", "is_label_right", "confidence", "novelty")
QUADRATIC = Layout(QuadraticRegression, Key("linear", HEAD), Key("axes", HEAD), "products")
STRANGERS = Layout(StrangerScorer, Key("regression", QUADRATIC), Key("means", HEAD), "weights")
PREDICTOR = Layout(
    Predictor,
    "labels",
    "seen",
    Key("inputs", INPUTS),
    Key("transform", TRANSFORM, optional=True),
    Key("head", HEAD, optional=True),
    Key("gate", GATE, optional=True),
    Key("adaptation", ADAPTATION, optional=True),
    Key("novelty", NOVELTY, field="familiarity", optional=True),
    Key("words", WORDS, optional=True),
    "focus",
    Key("strangers", STRANGERS, optional=True),
    Key("marked_fingerprints", field="marked"),
    Key("check", CHECK, optional=True),
    Key("prior", PRIOR),
    Key("about", ABOUT),
)

CLASS_TABLE = Layout(
    ClassTable,
    "labels",
    Key("sheet_columns", list_of(Layout(Column, "header", "kind", "reason")), field="columns"),
    "numbers",
    "categories",
    "descriptions",
    "by_name",
    Key("embedded_descriptions", field="texts"),
    Key("embedded_names", field="name_texts"),
    "name_templates",
    "description_share",
)
REGISTRY = Layout(
    ClassRegistry,
    "active_rows",
    Key("text_encoder", ENCODER, optional=True),
    "similarity_scale",
    Key("name_words", HEAD, optional=True),
)

PAIRS = Conversion(lambda mapping: list(mapping.items()), dict)
ACTIONS = Layout(
    ActionLog,
    "since",
    Key("fingerprints", field="keys"),
    "times",
    Key("statuses", PAIRS),
    Key("edits", PAIRS),
    Key("former_labels", PAIRS),
)
RAGGED = Layout(Ragged, "values", "starts", "lengths")
CHECK_SAMPLE = Layout(
    CheckSample,
    Key("fingerprints", field="keys"),
    "features",
    Key("words", RAGGED, optional=True),
    Key("passages", RAGGED, optional=True),
    "truth",
)
SAMPLE_INDEX = Layout(SampleIndex, "row_hash", Key("fingerprints", field="keys"), "table_rows", "group_folds")


def write_classes(registry: ClassRegistry) -> Record:
    """The section ``classes`` has the table's keys and the registry's side by side."""
    return CLASS_TABLE.write(registry.table) | REGISTRY.write(registry)


def read_classes(record: Record) -> ClassRegistry:
    return REGISTRY.read(record, table=CLASS_TABLE.read(record))


def read_sample_index(record: Record) -> SampleIndex:
    if record["row_hash"] not in ROW_HASHES:
        raise ValueError(f"unknown hash {record['row_hash']!r}")
    return SAMPLE_INDEX.read(record)
