"""A word is one row of 8-bit integers: its vector, and then the four bytes of its token's id."""

import numpy as np

from fieldguide.base.arrays import Floats, Integers

# A word's vector is scaled to this length, and rounded.
WORD_LENGTH = 127
ID_BYTES = 4


def word_rows(vectors: Integers, tokens: list[int]) -> Integers:
    return np.hstack([vectors, np.array(tokens, "<i4").view(np.int8).reshape(-1, ID_BYTES)])


def vectors_of(words: Integers) -> Floats:
    """``(words, width)``, at length 1."""
    return np.asarray(np.multiply(words[:, :-ID_BYTES], np.float32(1 / WORD_LENGTH), dtype=np.float32))


def tokens_of(words: Integers) -> Integers:
    return np.ascontiguousarray(words[:, -ID_BYTES:]).view("<i4").ravel()
