"""What a network needs in order to learn further."""

from dataclasses import dataclass

from fieldguide.methods.networks.generator import NetworkGenerator
from fieldguide.statistics.samples import StoredSamples
from fieldguide.validation.holdout import Holdout


@dataclass(frozen=True)
class CalibrationModel:
    """A second network that has never seen the holdout, and held-out samples to calibrate on."""

    holdout: Holdout
    network: NetworkGenerator
    held_out: StoredSamples


@dataclass(frozen=True)
class NetworkState:
    """The network, the samples that its strategy stores, and the calibration model if there is calibration."""

    network: NetworkGenerator
    reservoir: StoredSamples
    calibration_model: CalibrationModel | None
