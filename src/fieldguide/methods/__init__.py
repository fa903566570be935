"""Ways to turn descriptors and examples into a head, and the protocol for adding one."""

from typing import TYPE_CHECKING

from fieldguide.base.lazy import lazy_attributes

if TYPE_CHECKING:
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

# The predictor needs the feature transform from this folder, and must not wait for the methods to load.
__getattr__ = lazy_attributes(
    __name__,
    {
        "eszsl": ["ESZSL"],
        "factory": ["make_method"],
        "gaussian": ["Gaussian"],
        "networks": ["CARNet", "ClassNormalization"],
        "protocol": ["FitResult", "HeadGenerator", "Method", "TrainingSet"],
        "similarity": ["Similarity"],
    },
    modules=["networks"],
)
