"""Make marked samples of encoded inputs, and put them together."""

from dataclasses import replace
from typing import Any

import numpy as np

from fieldguide.base import limits
from fieldguide.base.arrays import Integers
from fieldguide.base.fingerprints import shuffled
from fieldguide.base.ragged import Ragged
from fieldguide.data.inputs import Inputs
from fieldguide.model.batch import group_folds
from fieldguide.multilabel.state import MarkedSamples
from fieldguide.statistics.transform import FeatureTransform


def marked(inputs: Inputs, marks: Integers, groups: Any, seed: int, last_wins: bool = False) -> MarkedSamples:
    """The readable encoded inputs. One that repeats has all the labels of its rows, or those of its last."""
    keys, rows = inputs.fingerprints(), inputs.readable_rows
    rows = rows[np.argsort(shuffled(keys[rows], seed), kind="stable")]
    is_last = np.append(keys[rows[1:]] != keys[rows[:-1]], True)[: len(rows)]
    last, own = rows[is_last], marks[rows[is_last]]
    if not last_wins:
        earlier = np.flatnonzero(~is_last)
        for at, row in zip(np.cumsum(is_last)[earlier].tolist(), rows[earlier].tolist(), strict=True):
            np.maximum(own[at], marks[row], out=own[at])
    limits.require_retained(len(last), inputs.items.shape[1])
    features = FeatureTransform()(inputs.items[last], last)  # it refuses NaN, and names the row
    words = None if inputs.words is None else inputs.words[last]
    return MarkedSamples(keys[last], features, own, group_folds(groups, len(keys), seed)[last], words)


def joined(old: MarkedSamples, new: MarkedSamples, seed: int) -> MarkedSamples:
    """They have no input in common. Plain feature rows have no words, so with any of those no words are kept."""
    if len(old) == 0 or len(new) == 0:
        return old if len(new) == 0 else replace(new, words=None) if old.words is None else new
    limits.require_retained(len(old) + len(new), old.features.shape[1])
    limits.require_marks(len(old) + len(new), old.marks.shape[1])
    keys = np.append(old.keys, new.keys)
    order, words = np.argsort(shuffled(keys, seed)), None
    if old.words is not None and new.words is not None:
        places = np.full(len(keys), -1)
        places[: len(old.words)] = np.arange(len(old.words))
        places[len(old) : len(old) + len(new.words)] = len(old.words) + np.arange(len(new.words))
        words = Ragged.join([old.words, new.words])[places[order][np.cumsum(places[order] < 0) == 0]]
    parts = ([getattr(each, name) for each in (old, new)] for name in ("features", "marks", "folds"))
    features, marks, folds = (np.concatenate(pair)[order] for pair in parts)
    return MarkedSamples(keys[order], features, marks, folds, words)


def with_few_words(samples: MarkedSamples, most: int) -> MarkedSamples:
    """With a copy of the words of the first samples, as far as there is room, and nothing of any other text."""
    if samples.words is None:
        return samples
    return replace(samples, words=samples.words[np.cumsum(samples.words.lengths) <= most].packed())
