"""The default method: Gaussian classes whose means are regressed on their descriptors, in closed form."""

from fieldguide.methods.gaussian.method import Gaussian

__all__ = ["Gaussian"]
