"""The two papers' models. PyTorch is imported only when one is trained or asked for a class."""

from fieldguide.methods.networks.method import CARNet, ClassNormalization

__all__ = ["CARNet", "ClassNormalization"]
