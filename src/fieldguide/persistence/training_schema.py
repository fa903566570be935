"""The section ``training``, key by key: all that is kept of the samples, and a network's weights."""

from dataclasses import asdict

from fieldguide.data.descriptors import DescriptorScaler
from fieldguide.methods.networks.generator import NetworkGenerator
from fieldguide.methods.networks.recipe import Recipe
from fieldguide.methods.networks.state import CalibrationModel, NetworkState
from fieldguide.model.class_prior import ClassPrior
from fieldguide.model.state import Model, Pool
from fieldguide.model.strangers import Strangers
from fieldguide.persistence.container import Record
from fieldguide.persistence.layout import Conversion, Key, Layout, list_of
from fieldguide.persistence.schema import ACTIONS, CHECK_SAMPLE, RAGGED
from fieldguide.statistics.class_statistics import ClassStatistics
from fieldguide.statistics.samples import StoredSamples
from fieldguide.statistics.sufficient_statistics import SufficientStatistics
from fieldguide.validation.holdout import Holdout
from fieldguide.words.fitting import RetainedWords

SCALER = Layout(DescriptorScaler, "vocabularies", "shift", "scale", "root", "text_weight", "fill")
SAMPLES = Layout(StoredSamples, "features", "targets", Key("fingerprints", field="keys"), "folds", "grouped")
CLASS_STATISTICS = Layout(ClassStatistics, "counts", "means", "scatter")
STATISTICS = Layout(
    SufficientStatistics,
    Key("ungrouped", CLASS_STATISTICS),
    Key("grouped", list_of(CLASS_STATISTICS)),
    Key("reservoir", SAMPLES),
    "seed",
)

RECIPE = Conversion(asdict, lambda record: Recipe(**record))  # its fields are the settings' public names
NETWORK = Layout(
    NetworkGenerator,
    Key("recipe", RECIPE),
    "descriptor_size",
    "feature_size",
    Key("weights", field="state"),
    "importance",
)
HOLDOUT = Layout(Holdout, Key("withheld_targets", field="withheld"), Key("held_out_fold", field="fold"))
CALIBRATION_MODEL = Layout(CalibrationModel, Key("network", NETWORK), Key("held_out", SAMPLES))


def _write_calibration_model(model: CalibrationModel) -> Record:
    return HOLDOUT.write(model.holdout) | CALIBRATION_MODEL.write(model)


def _read_calibration_model(record: Record) -> CalibrationModel:
    return CALIBRATION_MODEL.read(record, holdout=HOLDOUT.read(record))


NETWORK_STATE = Layout(
    NetworkState,
    Key("network", NETWORK),
    Key("reservoir", SAMPLES),
    Key("calibration_model", Conversion(_write_calibration_model, _read_calibration_model), optional=True),
)


def _write_state(state: SufficientStatistics | NetworkState) -> Record:
    if isinstance(state, SufficientStatistics):
        return {"kind": "statistics", **STATISTICS.write(state)}
    return {"kind": "network", **NETWORK_STATE.write(state)}


def _read_state(record: Record) -> SufficientStatistics | NetworkState:
    return STATISTICS.read(record) if record["kind"] == "statistics" else NETWORK_STATE.read(record)


WORDS = Layout(RetainedWords, Key("fingerprints", field="keys"), Key("words", RAGGED))
TRAINING = Layout(
    Model,
    Key("class_prior", Layout(ClassPrior, "kind", "shares")),
    Key("chosen_fingerprints", field="chosen"),
    Key("actions", ACTIONS, optional=True),
    Key("words", WORDS, optional=True),
    Key("strangers", Layout(Strangers, Key("fingerprints", field="keys"), "features")),
    Key("check", CHECK_SAMPLE, optional=True),
    "target_rows",
    "warm_up",
    Key("descriptor_scaler", SCALER, field="scaler", optional=True),
    Key("state", Conversion(_write_state, _read_state), field="training_state", optional=True),
    Key("pool", Layout(Pool, "features", Key("fingerprints", field="keys"), "is_long"), optional=True),
)
