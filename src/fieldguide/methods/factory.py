"""Methods by name."""

from collections.abc import Mapping
from typing import Any

from fieldguide.base.errors import InputError, listing, suggestion
from fieldguide.methods.eszsl import ESZSL
from fieldguide.methods.gaussian import Gaussian
from fieldguide.methods.networks import CARNet, ClassNormalization
from fieldguide.methods.protocol import Method
from fieldguide.methods.similarity import Similarity

METHODS: dict[str, type[Method]] = {
    kind.name: kind for kind in (Gaussian, ClassNormalization, CARNet, ESZSL, Similarity)
}


def make_method(method: str | Method, settings: Mapping[str, Any] | None = None) -> Method:
    """Look a method up by name, and check its settings.

    Args:
        method: A method's name. A settings object is checked and returned as it is.
        settings: Changes to the named method's defaults.

    Returns:
        The settings object.
    """
    if not isinstance(method, Method):
        if not isinstance(method, str) or method not in METHODS:
            raise InputError(f"Unknown method {method!r}.{suggestion(method, METHODS)} Choose from {listing(METHODS)}.")
        return with_settings(METHODS[method](), settings or {})
    method.settings()
    return method


def with_settings(method: Method, settings: Mapping[str, Any]) -> Method:
    """The method, changed in place and checked."""
    if "strategy" in settings and "strategy" in method.get_params():  # it decides which other settings there are
        method.set_params(strategy=settings["strategy"])
    offered = method.settings()
    for key in settings:
        if key not in offered:
            hint = f"{suggestion(key, offered)} It has {listing(sorted(offered), 40) or 'none'}."
            raise InputError(f"The method {method.name} has no setting {key!r}.{hint}")
    method.set_params(**settings).settings()  # which checks them
    return method
