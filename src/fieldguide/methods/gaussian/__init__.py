"""The default method: Gaussian classes whose means are regressed on their descriptors, with logistic regression."""

from fieldguide.methods.gaussian.method import Gaussian

__all__ = ["Gaussian"]
