"""Ways to turn descriptors and examples into a head, and the protocol for adding one."""

from collections.abc import Mapping
from typing import Any

from fieldguide.errors import InputError, listing, suggestion
from fieldguide.methods.base import Describer, Learned, Lesson, Method
from fieldguide.methods.eszsl import ESZSL
from fieldguide.methods.gaussian import Gaussian
from fieldguide.methods.networks import CARNet, ClassNormalization

__all__ = [
    "ESZSL",
    "CARNet",
    "ClassNormalization",
    "Describer",
    "Gaussian",
    "Learned",
    "Lesson",
    "Method",
    "make_method",
]

METHODS: dict[str, type[Method]] = {kind.name: kind for kind in (Gaussian, ClassNormalization, CARNet, ESZSL)}


def make_method(method: str | Method, settings: Mapping[str, Any] | None = None) -> Method:
    """The settings object for a method's name, checked. A settings object is checked and returned."""
    if not isinstance(method, Method):
        if not isinstance(method, str) or method not in METHODS:
            raise InputError(f"Unknown method {method!r}.{suggestion(method, METHODS)} Choose from {listing(METHODS)}.")
        method = METHODS[method]()
        settings = dict(settings or {})
        if "strategy" in settings and "strategy" in method.get_params():  # it decides which other settings there are
            method.set_params(strategy=settings["strategy"])
        offered = method.settings()
        for key in settings:
            if key not in offered:
                hint = (
                    f"{suggestion(key, offered)} It has {listing(sorted(offered), 40)}." if offered else " It has none."
                )
                raise InputError(f"The method {method.name} has no setting {key!r}.{hint}")
        method.set_params(**settings)
    method.settings()
    return method
