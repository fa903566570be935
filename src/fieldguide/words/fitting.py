"""Fit a word head, starting from the words of the classes' names. benchmarks/words.py chooses the constants."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fieldguide.base.arrays import Floats, Integers, softmax
from fieldguide.base.fingerprints import Keys
from fieldguide.base.lbfgs import minimized, penalized_sum
from fieldguide.base.ragged import Ragged
from fieldguide.base.threads import one_blas_thread
from fieldguide.data.word_rows import ID_BYTES, vectors_of
from fieldguide.encoders.text.passages import SHORT_TEXT
from fieldguide.head import Head
from fieldguide.words.scorer import WORDS_AT_ONCE, WordHead, exponentials

# A class's weight starts as its name's direction at this length. The scale lets several words count, not one alone.
NAME_LENGTH, SCALE = 8.0, 2.0
# On the squared moves of the weights and of the biases, against the summed loss. Stopping early restrains them too.
WEIGHT_PENALTY, BIAS_PENALTY, STEPS = 0.1, 1.0, 12

# From the ``(texts, classes)`` scores of some rows to their summed loss and its gradient.
Loss = Callable[[Integers, Floats], tuple[float, Floats]]


@dataclass(frozen=True)
class RetainedWords:
    """The words of some samples, by their fingerprints."""

    keys: Keys
    words: Ragged

    @classmethod
    def empty(cls) -> "RetainedWords":
        return cls(np.zeros(0, np.uint64), Ragged.of(np.zeros((0, 0), np.int8), np.zeros(0, np.int64)))

    @property
    def width(self) -> int:
        return int(self.words.values.shape[1]) - ID_BYTES

    @property
    def are_of_long_texts(self) -> bool:
        return bool(np.median(self.words.lengths) > SHORT_TEXT)


def named_head(names: Head) -> WordHead:
    """From each name's direction among the words, and a bias that takes off what any word scores on average."""
    return WordHead(NAME_LENGTH * names.weight, SCALE * NAME_LENGTH * names.bias, SCALE)


def fit_word_head(
    words: Ragged, directions: Floats, loss: Loss, penalty: float, steps: int, guess: WordHead | None = None
) -> WordHead:
    """From the words of some texts and the ``(width, classes)`` directions of the names, zero where there is none.

    The steps start from a ``guess``, if there is one, and the penalty still draws them towards the names.
    """
    blocks = [(rows, block, vectors_of(block.values)) for rows, block in words.blocks(WORDS_AT_ONCE)]
    # Without the words' common direction, the weights need far fewer steps.
    origin = sum((vectors.sum(0) for *_, vectors in blocks), np.zeros(len(directions), np.float32))
    origin /= max(int(words.lengths.sum()), 1)
    start = (NAME_LENGTH * directions.T).astype(np.float32)
    penalties = np.append(np.full(len(directions), penalty), BIAS_PENALTY).astype(np.float32)

    def head_after(move: Floats) -> WordHead:
        weights = start + move[:, :-1]
        return WordHead(weights.T, move[:, -1] - SCALE * (weights * origin).sum(1), SCALE)

    def of_block(move: Floats, part: tuple[Integers, Ragged, Floats]) -> tuple[float, Floats]:
        head, (rows, block, vectors) = head_after(move), part
        matches = exponentials(head.weight.T @ vectors.T)
        sums = np.add.reduceat(matches, block.starts, axis=1)
        own, errors = loss(rows, SCALE * np.log(sums.T) + head.bias)
        matches *= np.repeat(SCALE * errors.T / sums, block.lengths, axis=1)
        return own, np.column_stack([matches @ vectors - SCALE * np.outer(errors.sum(0), origin), errors.sum(0)])

    move = np.zeros((len(start), len(penalties)), np.float32)
    if guess is not None:
        move[:, :-1], move[:, -1] = guess.weight.T - start, guess.bias + SCALE * origin @ guess.weight
    with one_blas_thread():
        return head_after(minimized(penalized_sum(of_block, blocks, penalties), move, 1 / (1 + len(words) / 50), steps))


def cross_entropy(targets: Integers, classes: int) -> Loss:
    """For one class a text. The head then scores as if all classes were equally common."""
    log_counts = np.log(np.bincount(targets, minlength=classes) + 0.5).astype(np.float32)

    def loss(rows: Integers, scores: Floats) -> tuple[float, Floats]:
        errors, own = softmax(scores + log_counts), (np.arange(len(rows)), targets[rows])
        total = -np.log(errors[own] + 1e-30).sum(dtype=np.float64)
        errors[own] -= 1
        errors[np.abs(errors) < 1e-8] = 0  # denormals are slow
        return float(total), errors

    return loss
