"""Score a long text by which tokens it has at all: ridge regression on TF-IDF. It needs many examples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fieldguide.base.arrays import Floats, Integers, positions_in, row_blocks
from fieldguide.base.ragged import Ragged
from fieldguide.data.word_rows import tokens_of

# A rarer token teaches nothing, and would give its texts away.
LEAST_TEXTS_A_TOKEN = 3
# The targets are scaled to about the size of logits.
RIDGE, TARGET_SCALE = 0.3, 10.0


@dataclass(frozen=True)
class TfidfHead:
    """A text's scores are the sum of its tokens' weights, over the root of the sum of their squared ``idf``.

    Attributes:
        tokens: ``(tokens,)`` ids, rising. Any other token counts for nothing.
        idf: ``(tokens,)``.
        weight: ``(tokens, classes)``.
    """

    tokens: Integers
    idf: Floats
    weight: Floats

    def __mul__(self, factor: float) -> "TfidfHead":
        return TfidfHead(self.tokens, self.idf, (factor * self.weight).astype(np.float32))

    @cached_property
    def table(self) -> Floats:
        """``(tokens + 1, classes + 1)``: the weights and the squared idf, with a last row of zeros."""
        return np.pad(np.column_stack([self.weight, self.idf**2]), [(0, 1), (0, 0)]).astype(np.float32)

    @property
    def sum_count(self) -> int:
        return int(self.table.shape[1])

    def terms(self, words: Integers) -> Floats:
        """``(classes + 1, words)``: what each word adds to the sums."""
        tokens = tokens_of(words)
        rows = np.searchsorted(self.tokens, tokens)
        return np.asarray(self.table[np.where(np.append(self.tokens, -1)[rows] == tokens, rows, -1)].T)

    def of_sums(self, sums: Floats) -> Floats:
        return np.asarray(sums[:, :-1] / np.sqrt(np.maximum(sums[:, -1:], 1)), np.float32)


class TfidfRegression:
    """Fits heads to parts of some texts. Their similarities are worked out once."""

    def __init__(self, words: Ragged) -> None:
        packed = words.packed()
        ids, self._texts = tokens_of(packed.values), np.repeat(np.arange(len(words)), packed.lengths)
        tokens, counts = np.unique(ids, return_counts=True)
        self.tokens, counts = tokens[counts >= LEAST_TEXTS_A_TOKEN], counts[counts >= LEAST_TEXTS_A_TOKEN]
        self.idf, columns = (1 + np.log(len(words) / counts)).astype(np.float32), positions_in(self.tokens, ids)
        self._texts, self._columns = self._texts[columns >= 0], columns[columns >= 0]
        lengths = np.sqrt(np.bincount(self._texts, self.idf[self._columns] ** 2, len(words)))
        self._values = self.idf[self._columns] / lengths[self._texts]

        self._similarities = np.zeros((len(words), len(words)), np.float32)
        for part in row_blocks(len(self.tokens), len(words)):
            block = np.zeros((len(words), part.stop - part.start), np.float32)
            inside = (part.start <= self._columns) & (self._columns < part.stop)
            block[self._texts[inside], self._columns[inside] - part.start] = self._values[inside]
            self._similarities += block @ block.T

    def head(self, rows: Integers, targets: Integers, classes: int) -> TfidfHead:
        """From these of the texts, with every class counting as much."""
        counts, duals = np.bincount(targets, minlength=classes), np.zeros((len(self._similarities), classes))
        system = self._similarities[np.ix_(rows, rows)] + np.diag(RIDGE * counts[targets] / counts.mean())
        duals[rows] = np.linalg.solve(system, TARGET_SCALE * (np.eye(classes)[targets] - 1 / classes))
        sums = [np.bincount(self._columns, self._values * own[self._texts], len(self.tokens)) for own in duals.T]
        return TfidfHead(self.tokens, self.idf, (self.idf * np.array(sums)).T.astype(np.float32))
