"""A complete, checked set of network settings, and the presets that supply them."""

import math
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from numbers import Integral, Real
from typing import Any, Literal, get_args, get_type_hints

import numpy as np

from fieldguide.base.errors import InputError, listing, suggestion

POSITIVE = {
    "update_steps",
    "hidden_size",
    "batch_size",
    "learning_rate",
    "step_epochs",
    "gate_size",
    "seen_factor",
    "true_class_weight",
}


@dataclass(frozen=True)
class Recipe:
    """docs/networks.md explains each setting."""

    architecture: Literal["linear", "preprint", "iclr"]
    hidden_size: int
    class_norm: Literal["std", "variance", "batch", "dynamic", "dynamic-squared", "none"]
    init: Literal["classnorm", "xavier", "xavier-in", "xavier-out", "kaiming-in", "kaiming-out"]
    init_distribution: Literal["uniform", "normal"]
    final_relu: bool
    descriptor_norm: Literal["unit", "sqrt", "zscore", "none"]
    cosine: bool
    scale: Any  # a number, or "auto" for equation 6
    prepare_inputs: bool
    epochs: int
    steps: int
    update_steps: int
    renewal: float
    replay_ratio: float
    batch_size: int
    learning_rate: float
    schedule: Literal["constant", "step", "triangle"]
    step_epochs: int
    betas: list[float]
    weight_decay: float
    true_class_weight: float
    entropy_weight: float
    clip_norm: float
    precision: Literal["auto", "float32"]
    calibrate: bool
    seen_factor: float
    blocks: int
    gate_size: int
    margin: float
    gamma: float
    circle_weight: float

    def __post_init__(self) -> None:
        for name, kind in get_type_hints(Recipe).items():
            if (wanted := _unmet(name, kind, getattr(self, name))) is not None:
                raise InputError(f"The setting {name} must be {wanted}, not {getattr(self, name)!r}.")
        if not (self.epochs or self.steps):
            raise InputError("Set epochs or steps above 0.")

    @classmethod
    def of(cls, method: str, preset: str, changes: dict[str, Any]) -> "Recipe":
        known = _presets()[method]
        name = str(preset).lower()
        if name not in known:
            raise InputError(
                f"{method} has no preset {preset!r}.{suggestion(preset, known)} It has {listing(known, 10)}."
            )
        plain = {key: np.asarray(value).tolist() for key, value in changes.items()}  # a search may pass NumPy's types
        # Whichever length the user gives replaces the preset's.
        if "steps" in plain:
            plain.setdefault("epochs", 0)
        return cls(**_flattened(f"{method}.{name}") | plain)


def _unmet(name: str, kind: Any, value: Any) -> str | None:
    """What the value should be, if it is not."""
    if name == "scale":
        return None if value == "auto" or (_is_number(value) and value > 0) else "a positive number or 'auto'"
    if name == "betas":
        is_pair = isinstance(value, list) and len(value) == 2
        return None if is_pair and all(_is_number(beta) and beta < 1 for beta in value) else "two numbers from 0 to 1"
    if kind is bool:
        return None if isinstance(value, bool) else "true or false"
    if choices := get_args(kind):
        return None if value in choices else f"one of {listing(choices, 9)}"
    if not _is_number(value) or (kind is int and not isinstance(value, Integral)) or (name in POSITIVE and value == 0):
        return f"a {'whole ' if kind is int else ''}number {'above' if name in POSITIVE else 'of at least'} 0"
    return "at most 1" if name in ("true_class_weight", "renewal") and value > 1 else None


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) < math.inf


@cache
def _presets() -> dict[str, dict[str, dict[str, Any]]]:
    return tomllib.loads(files(__package__).joinpath("presets.toml").read_text(encoding="utf-8"))


def _flattened(path: str) -> dict[str, Any]:
    group, name = path.split(".")
    settings = dict(_presets()[group][name])
    return _flattened(settings.pop("like")) | settings if "like" in settings else settings
