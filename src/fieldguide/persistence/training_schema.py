"""The section ``training``, key by key: all that is kept of the samples, and a network's weights."""

from dataclasses import asdict
from typing import Any

from fieldguide.data.descriptors import DescriptorScaler
from fieldguide.methods.networks.generator import NetworkGenerator
from fieldguide.methods.networks.recipe import Recipe
from fieldguide.methods.networks.state import CalibrationModel, NetworkState
from fieldguide.persistence.container import Record
from fieldguide.statistics.class_statistics import ClassStatistics
from fieldguide.statistics.samples import StoredSamples
from fieldguide.statistics.sufficient_statistics import SufficientStatistics
from fieldguide.validation.holdout import Holdout


def write_scaler(scaler: DescriptorScaler | None) -> Record | None:
    """The key ``descriptor_scaler``."""
    if scaler is None:
        return None
    return {
        "vocabularies": scaler.vocabularies,
        "shift": scaler.shift,
        "scale": scaler.scale,
        "root": scaler.root,
        "text_weight": scaler.text_weight,
        "fill": scaler.fill,
    }


def read_scaler(record: Record | None) -> DescriptorScaler | None:
    """From the key ``descriptor_scaler``."""
    if record is None:
        return None
    return DescriptorScaler(
        vocabularies=record["vocabularies"],
        shift=record["shift"],
        scale=record["scale"],
        root=record["root"],
        text_weight=record["text_weight"],
        fill=record["fill"],
    )


def write_state(state: SufficientStatistics | NetworkState | None) -> Record | None:
    """The key ``state``."""
    if state is None:
        return None
    if isinstance(state, SufficientStatistics):
        return {
            "kind": "statistics",
            "ungrouped": _write_statistics(state.ungrouped),
            "grouped": [_write_statistics(fold) for fold in state.grouped],
            "reservoir": _write_samples(state.reservoir),
            "seed": state.seed,
        }
    return {
        "kind": "network",
        "network": _write_network(state.network),
        "reservoir": _write_samples(state.reservoir),
        "calibration_model": _write_calibration_model(state.calibration_model),
    }


def read_state(record: Record | None) -> Any:
    """From the key ``state``."""
    if record is None:
        return None
    if record["kind"] == "statistics":
        return SufficientStatistics(
            ungrouped=_read_statistics(record["ungrouped"]),
            grouped=[_read_statistics(fold) for fold in record["grouped"]],
            reservoir=_read_samples(record["reservoir"]),
            seed=record["seed"],
        )
    return NetworkState(
        network=_read_network(record["network"]),
        reservoir=_read_samples(record["reservoir"]),
        calibration_model=_read_calibration_model(record["calibration_model"]),
    )


def _write_statistics(statistics: ClassStatistics) -> Record:
    return {"counts": statistics.counts, "means": statistics.means, "scatter": statistics.scatter}


def _read_statistics(record: Record) -> ClassStatistics:
    return ClassStatistics(counts=record["counts"], means=record["means"], scatter=record["scatter"])


def _write_samples(samples: StoredSamples) -> Record:
    return {
        "features": samples.features,
        "targets": samples.targets,
        "fingerprints": samples.keys,
        "folds": samples.folds,
        "grouped": samples.grouped,
    }


def _read_samples(record: Record) -> StoredSamples:
    return StoredSamples(
        features=record["features"],
        targets=record["targets"],
        keys=record["fingerprints"],
        folds=record["folds"],
        grouped=record["grouped"],
    )


def _write_network(network: NetworkGenerator) -> Record:
    return {
        "recipe": asdict(network.recipe),  # its fields are the settings' public names
        "descriptor_size": network.descriptor_size,
        "feature_size": network.feature_size,
        "weights": network.state,
        "importance": network.importance,
    }


def _read_network(record: Record) -> NetworkGenerator:
    return NetworkGenerator(
        recipe=Recipe(**record["recipe"]),
        descriptor_size=record["descriptor_size"],
        feature_size=record["feature_size"],
        state=record["weights"],
        importance=record["importance"],
    )


def _write_calibration_model(model: CalibrationModel | None) -> Record | None:
    if model is None:
        return None
    return {
        "withheld_targets": model.holdout.withheld,
        "held_out_fold": model.holdout.fold,
        "network": _write_network(model.network),
        "held_out": _write_samples(model.held_out),
    }


def _read_calibration_model(record: Record | None) -> CalibrationModel | None:
    if record is None:
        return None
    return CalibrationModel(
        holdout=Holdout(withheld=record["withheld_targets"], fold=record["held_out_fold"]),
        network=_read_network(record["network"]),
        held_out=_read_samples(record["held_out"]),
    )
