"""Which samples' words a model retains, and the parts of its predictor that read words and passages."""

import numpy as np

from fieldguide.base.arrays import Floats, Integers, are_among, class_sums, positions_in, rank_within, unit_rows
from fieldguide.base.fingerprints import shuffled
from fieldguide.base.ragged import Ragged
from fieldguide.head import Head
from fieldguide.model.batch import Batch
from fieldguide.model.examples import retained_examples
from fieldguide.model.state import Model
from fieldguide.words.fitting import RetainedWords, named_head
from fieldguide.words.scorer import WordScorer
from fieldguide.words.weights import LEAST_WEIGHT, NAMED_SHARE, TrainingWords, expected_weights

# The classes share these equally. The last bounds the time of a fit, which follows words times classes.
MOST_TEXTS, MOST_WORDS, MOST_WORDS_TIMES_CLASSES = 2**13, 3 * 2**16, 2**21
# More classes would each have too few words to learn from, and would slow prediction down.
MOST_CLASSES = 128
EXAMPLES_FOR_PROTOTYPES = 2048


def retained_words(model: Model, added: Batch) -> RetainedWords | None:
    """Of the samples in the model's index, which has the added ones already. Their order of arrival plays no part.

    Plain feature rows have no words, so a model that learns any goes by the average alone from then on.
    """
    old, index = model.words, model.index
    if old is None or (len(added) and added.words is None):
        return None
    classes = max(len(np.unique(index.table_rows)), 1)
    order = np.argsort(shuffled(index.keys, model.predictor.about.seed + 1))  # as the reservoir prefers them
    order = order[rank_within(index.table_rows[order]) <= MOST_TEXTS // classes]
    is_new = are_among(added.entries.keys, index.keys[order])
    keys, parts = np.append(old.keys, added.entries.keys[is_new]), [old.words]
    if added.words is not None and is_new.any():
        parts.append(added.words[added.rows[is_new]])
    lengths = np.concatenate([part.lengths for part in parts])

    order = order[are_among(index.keys[order], keys)]
    order = order[np.argsort(index.table_rows[order], kind="stable")]
    rows, table_rows = positions_in(keys, index.keys[order]), index.table_rows[order]
    before = np.cumsum(lengths[rows]) - lengths[rows]
    before -= before[np.searchsorted(table_rows, table_rows)]
    rows = np.sort(rows[before <= min(MOST_WORDS, MOST_WORDS_TIMES_CLASSES // classes) // classes])
    chosen = rows[rows < len(old.keys)], rows[rows >= len(old.keys)] - len(old.keys)
    return RetainedWords(keys[rows], Ragged.join([part[own] for part, own in zip(parts, chosen, strict=False)]))


def training_words(model: Model) -> TrainingWords | None:
    seen_rows = np.flatnonzero(model.is_seen())
    if model.words is None or not model.words.words.lengths.any() or not 1 < len(seen_rows) <= MOST_CLASSES:
        return None
    names, width = model.registry.name_words, model.words.width
    directions = np.zeros((width, len(model.target_rows))) if names is None else names.weight[:, model.target_rows]
    return TrainingWords(model.words, directions, expected_weights(model.registry.labels(seen_rows)))


def word_scorer(model: Model) -> WordScorer | None:
    """For the active classes, if the words count at all."""
    registry, names = model.registry, model.registry.name_words
    result = model.solution.result.words if model.solution else None
    learned_rows = model.target_rows[result.targets] if result else model.target_rows[:0]
    rows = np.append(learned_rows, np.setdiff1d(registry.active_rows, learned_rows))
    if model.words is None:
        return None
    if result is not None:
        average_weight, word_weight, learned = result.average_weight, result.word_weight, result.head
    elif names is not None and model.is_seen().sum() < 2 and len(rows) <= MOST_CLASSES:
        (average_weight, word_weight), learned = expected_weights(registry.labels(rows)).tolist(), None
    else:
        return None
    if learned is None and word_weight < LEAST_WEIGHT:
        return None
    named = None
    if len(rows) > len(learned_rows):
        named = named_head(_names_of(rows, model)) * (NAMED_SHARE * word_weight)
    columns, tfidf = positions_in(rows, registry.active_rows), result.tfidf if result else None
    return WordScorer(average_weight, learned and learned * word_weight, tfidf, named, columns)


def _names_of(rows: Integers, model: Model) -> Head:
    if (names := model.registry.name_words) is not None:
        return names[rows]
    assert model.words is not None
    return Head.from_prototypes(np.zeros((len(rows), model.words.width), np.float32))


def focus_prototypes(model: Model) -> Floats | None:
    """What the passages of a long text are compared with. A model that has learned from long texts takes them whole."""
    transform, _ = model.predictor.ready()
    if model.words is None or not transform.keeps_directions:
        return None
    if len(model.words.keys):
        knows_long_texts = model.words.are_of_long_texts
    else:
        knows_long_texts = model.pool is not None and model.pool.is_mostly_long
    if knows_long_texts:
        return None
    registry, examples = model.registry, retained_examples(model, EXAMPLES_FOR_PROTOTYPES)
    sums = class_sums(examples.features, examples.targets, len(registry.active_rows))
    if registry.shared_space:
        sums += np.nan_to_num(registry.table.raw(registry.active_rows).texts)
    return unit_rows(sums)
