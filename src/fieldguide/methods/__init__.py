"""Ways to turn descriptors and examples into a head, and the protocol for adding one."""

from fieldguide.methods.eszsl import ESZSL
from fieldguide.methods.factory import make_method
from fieldguide.methods.gaussian import Gaussian
from fieldguide.methods.networks import CARNet, ClassNormalization
from fieldguide.methods.protocol import FitResult, HeadGenerator, Method, TrainingSet
from fieldguide.methods.similarity import Similarity

__all__ = [
    "ESZSL",
    "CARNet",
    "ClassNormalization",
    "FitResult",
    "Gaussian",
    "HeadGenerator",
    "Method",
    "Similarity",
    "TrainingSet",
    "make_method",
]
