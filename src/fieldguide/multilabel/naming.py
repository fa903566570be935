"""Score a class by its descriptor alone. benchmarks/multi_label.py fits the constants."""

from collections.abc import Sequence

import numpy as np

from fieldguide.base.arrays import Floats, Integers, row_dots, sigmoid
from fieldguide.data.descriptors import DescriptorScaler, RawDescriptors
from fieldguide.data.names import Label
from fieldguide.head import Head
from fieldguide.model.registry import ClassRegistry
from fieldguide.multilabel.scorer import FEATURES, LENGTH, NAME, TERMS, WORDS, name_term
from fieldguide.multilabel.weighing import USUAL_CUT
from fieldguide.novelty.of_examples import LEAST_EXAMPLES
from fieldguide.words.fitting import SCALE
from fieldguide.words.scorer import WordHead
from fieldguide.words.weights import word_counts

# The weight of a name, and the bias.
NAME_WEIGHT, NAME_BIAS = 0.52, 0.17
# Where every class is named by one word: the weights of the words and of the length, and what the bias gains.
WORD_WEIGHT, LENGTH_WEIGHT, WORD_BIAS = 0.32, 0.01, -3.7
# A name's best match decides nearly alone at this length.
NAME_LENGTH = 16.0
# This much of what all names share is taken from each.
SHARED_PART = 0.7
# This much of a name's mean score on real inputs is taken off, since some names are near to everything. With this many
# inputs, half of that.
MEAN_PART, HALF_TRUSTED_INPUTS = 0.25, 10
# How far names move towards the inputs that they fit: half as far with this many inputs. The inputs' covariance gets
# this many times its mean variance added.
MOVED_SHARE, HALF_MOVING_INPUTS, SHRINKAGE, ROUNDS = 0.5, 200, 10, 3
# Of the regression from descriptors to weights, against the mean squared length of a descriptor.
RIDGE = 0.3
LEAST_DESCRIBED_CLASSES = 3


def name_head(registry: ClassRegistry, topics: Floats, inputs: Floats) -> Head:
    """For the active classes and then the topics. ``inputs`` are the transformed features of some real ones."""
    assert registry.similarity_scale is not None
    names = np.vstack([registry.table.raw(registry.active_rows).texts, topics])
    weight = (registry.similarity_scale * np.nan_to_num(names.T)).astype(np.float32)
    bias = -MEAN_PART * inputs.sum(0) @ weight / (len(inputs) + HALF_TRUSTED_INPUTS)
    return Head(weight, bias.astype(np.float32))


def moved_towards_inputs(names: Head, inputs: Floats, rest: Floats) -> Head:
    """Each name joined by the linear discriminant of the inputs that it fits, which are guessed a few times over.

    ``rest`` is the ``(inputs, classes)`` logits without the names' part.
    """
    classes, mean, moved = rest.shape[1], inputs.mean(0), names
    centred, share = inputs - mean, MOVED_SHARE * len(inputs) / (len(inputs) + HALF_MOVING_INPUTS)
    covariance = centred.T @ centred
    if (ridge := SHRINKAGE * covariance.diagonal().mean()) == 0:
        return names
    whitened = np.linalg.solve(covariance / ridge + np.eye(len(mean), dtype=np.float32), centred.T)
    spread = (centred @ names.weight).std()
    for _ in range(ROUNDS):
        chances = sigmoid(NAME_WEIGHT * name_term(moved, inputs, classes) + rest)
        chances[chances < USUAL_CUT] = 0
        chances[:, np.count_nonzero(chances, 0) < LEAST_EXAMPLES] = 0  # an export would give fewer away
        learned, move = whitened @ (chances / (chances.sum(0) + 3)), np.zeros_like(names.weight)
        learned *= spread / ((centred @ learned).std() or 1)
        move[:, :classes] = share * (learned - names.weight[:, :classes] / 2)
        moved = Head(names.weight + move, names.bias - mean @ move)
    return moved


def distinct(names: Head) -> Head:
    """The names' directions less most of what they share, at length 1. A column of zeros stays so."""
    is_named = names.weight.any(0)
    table = np.vstack([names.weight, names.bias])
    table = is_named * (table - SHARED_PART * table.sum(1, keepdims=True) / max(is_named.sum(), 1))
    table /= np.sqrt(row_dots(table[:-1].T, table[:-1].T)) + 1e-12
    return Head(table[:-1].astype(np.float32), table[-1].astype(np.float32))


def name_word_head(names: Head) -> WordHead:
    return WordHead(NAME_LENGTH * names.weight, SCALE * NAME_LENGTH * names.bias, SCALE)


def expected_weights(labels: Sequence[Label], has_names: bool, has_words: bool) -> Floats:
    """Of the terms, and then the bias, before any validation. One word seldom decides a class named by a phrase."""
    weights = np.zeros(len(TERMS) + 1)
    weights[[NAME, FEATURES, -1]] = (NAME_WEIGHT, 0, NAME_BIAS) if has_names else (0, 1, 0)
    if has_words:
        weights[[WORDS, LENGTH, -1]] += np.mean(1 / word_counts(labels)) * np.array(
            [WORD_WEIGHT, LENGTH_WEIGHT, WORD_BIAS]
        )
    return weights


def head_from_descriptors(raw: RawDescriptors, teachers: Integers, learned: Head) -> Head:
    """A column for every class, by kernel ridge regression on the ``learned`` columns of the ``teachers``.

    A teacher's own is what the others make of it, so that it shows how well this works.
    """
    vectors = DescriptorScaler.fit(raw[teachers])(raw).vectors
    vectors = vectors - vectors[teachers].mean(0)
    kernel = vectors @ vectors[teachers].T
    kernel = kernel / (kernel[teachers].diagonal().mean() or 1) + 1
    inverse = np.linalg.inv(kernel[teachers] + RIDGE * np.eye(len(teachers)))
    columns = np.vstack([learned.weight, learned.bias]).T
    duals = inverse @ columns
    generated = kernel @ duals
    generated[teachers] = columns - duals / inverse.diagonal()[:, None]
    return Head(generated[:, :-1].T.astype(np.float32), generated[:, -1].astype(np.float32))
