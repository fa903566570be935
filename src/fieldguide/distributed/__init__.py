"""Embed, predict and train over many machines with Ray. Every machine must see the same files at the same paths."""

from fieldguide.distributed.cluster import Cluster, connect
from fieldguide.distributed.jobs import classify, embed, fit, top_k

__all__ = ["Cluster", "classify", "connect", "embed", "fit", "top_k"]
