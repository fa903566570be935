"""Choose the inputs whose labels would teach most: those that stand for many others which the model is unsure of."""

import heapq
from collections.abc import Sequence
from numbers import Integral

import numpy as np

from fieldguide.base.arrays import Floats, Integers, are_among, row_blocks, row_dots
from fieldguide.base.errors import InputError
from fieldguide.base.fingerprints import Keys
from fieldguide.base.progress import progress_bar
from fieldguide.data.dataset import Dataset
from fieldguide.data.inputs import Inputs
from fieldguide.data.skipping import report_unreadable
from fieldguide.model.check_sample import keys_of
from fieldguide.model.examples import retained_examples
from fieldguide.model.state import Model
from fieldguide.multilabel.predictor import MultiLabelPredictor
from fieldguide.multilabel.state import MultiLabelModel
from fieldguide.prediction.predictions import Predictions
from fieldguide.statistics.transform import FeatureTransform

# One step chooses at most so many among so many candidates, whose similarities it holds.
STEP, CANDIDATES = 512, 4096
MOST_EXAMPLES = 4096
# An input stands for another by exp(-squared distance / reach), where the reach is this share of the usual one.
REACH = 0.4
# An input matters by this, plus the chance that its guess is wrong, plus this much if it is unfamiliar.
LEAST_IMPORTANCE, STRANGER_IMPORTANCE = 0.3, 0.3
ODD_NOVELTY = 0.95
# Within this share of the usual squared distance, an input is a copy.
COPY_DISTANCE = 0.005


def suggest(
    model: Model | MultiLabelModel,
    inputs: Inputs,
    count: int,
    answered: Sequence[int] = (),
    predictions: Predictions | None = None,
) -> Integers:
    """At most ``count`` rows of the encoded inputs, best first. None is unreadable, learned, or a copy.

    The ``answered`` rows count as learned, though they have no label. ``predictions`` are the model's, if at hand.
    """
    _require_count(count)
    rows, keys = _open_rows(model, inputs)
    rows = np.setdiff1d(rows[np.unique(keys, return_index=True)[1]], answered).astype(np.int64)
    transform = model.predictor.transform or FeatureTransform(unit=True)
    if isinstance(model, MultiLabelModel):
        known = transform(model.samples.features[:MOST_EXAMPLES])
        importance = _importance_of_doubts(model.predictor, inputs)
    else:
        known = retained_examples(model, MOST_EXAMPLES).features
        if len(model.strangers.features):
            known = np.vstack([known, transform(model.strangers.features)])
        importance = _importance(model, inputs, answered, predictions)
    if len(answered):
        known = np.vstack([known, transform(inputs.items[list(answered)[-MOST_EXAMPLES:]])])
    rng, chosen = np.random.default_rng(model.predictor.about.seed), list[int]()
    usual = 0.0  # the mean squared distance, as the first step finds it

    with progress_bar(min(count, len(rows)), "Choosing", "inputs") as bar:
        while len(chosen) < count and len(rows):
            candidates, weights = _candidates(rows, importance[rows], rng)
            features = transform(inputs.items[candidates])
            usual = usual or 2 * float(np.vstack([features, known]).var(0).sum()) or 1.0
            picks, copies = _covering(features, weights, known, usual, min(count - len(chosen), STEP))
            chosen += candidates[picks].tolist()
            known = np.vstack([known, features[picks]])[-2 * MOST_EXAMPLES :]
            rows = rows[~np.isin(rows, candidates[np.concatenate([picks, copies])])]
            bar.update(len(picks))
    return np.array(chosen, np.int64)


def random_rows(model: Model | MultiLabelModel, data: Dataset, count: int, device: str) -> Integers:
    """A uniform sample of the rows that are neither learned nor checked. A copy is as likely as any other row.

    Only as many inputs are encoded as it takes to find them.
    """
    _require_count(count)
    rng = np.random.default_rng([model.predictor.about.seed, len(keys_of(model.check)), len(model.learned_keys)])
    order, size = rng.permutation(len(data.inputs)), count + count // 4
    while True:
        drawn = data[order[:size]]
        inputs = model.predictor.inputs.encoded_as_far_as_readable(drawn, device)
        rows, _ = _open_rows(model, inputs)
        if len(rows) >= count or size >= len(order):
            report_unreadable(drawn, inputs, "They were skipped.")
            return order[rows[:count]]
        size *= 4


def _require_count(count: int) -> None:
    if not isinstance(count, Integral) or count < 1:
        raise InputError(f"The number of inputs to suggest must be a whole number of at least 1, not {count!r}.")


def _open_rows(model: Model | MultiLabelModel, inputs: Inputs) -> tuple[Integers, Keys]:
    """Those that are readable, and neither learned nor checked; and their fingerprints."""
    keys, rows = inputs.fingerprints(model.row_hash), inputs.readable_rows
    rows = rows[~are_among(keys[rows], np.append(model.learned_keys, keys_of(model.check)))]
    return rows, keys[rows]


def _importance(model: Model, inputs: Inputs, answered: Sequence[int], predictions: Predictions | None) -> Floats:
    if model.predictor.head is None:
        return np.ones(len(inputs))
    predictions = predictions or model.predictor.predictions(inputs)
    is_stranger = predictions.novelty > predictions.max_novelty
    importance = LEAST_IMPORTANCE + np.where(is_stranger, 1 + STRANGER_IMPORTANCE, 1 - predictions.confidence)
    # Each odd input that turned out to have no class makes the next less worth a look.
    is_odd = predictions.novelty > ODD_NOVELTY
    importance[is_odd] /= 1 + (is_odd[list(answered)].sum() + len(model.strangers)) / 2
    return importance


def _importance_of_doubts(predictor: MultiLabelPredictor, inputs: Inputs) -> Floats:
    """By the variance of the number of an input's labels, against that of the others."""
    doubts = np.zeros(len(inputs))
    for rows, probabilities, _ in predictor.probability_blocks(inputs):
        doubts[rows] = (probabilities * (1 - probabilities)).sum(1)
    return np.asarray(LEAST_IMPORTANCE + (doubts / doubts.max(initial=1e-9)) ** 2)


def _candidates(rows: Integers, importance: Floats, rng: np.random.Generator) -> tuple[Integers, Floats]:
    """All the rows with their importance or, of too many, a sample drawn by it."""
    if len(rows) <= CANDIDATES:
        return rows, importance
    drawn = np.argpartition(rng.exponential(size=len(rows)) / importance, CANDIDATES)[:CANDIDATES]
    chances = 1 - np.exp(-CANDIDATES * importance / importance.sum())
    return rows[np.sort(drawn)], (importance / chances)[np.sort(drawn)]


def _covering(features: Floats, weights: Floats, known: Floats, usual: float, count: int) -> tuple[Integers, Integers]:
    """Greedy facility location: the rows that add most to how well all are stood for, and the copies found."""
    origin = features.mean(0)
    features, known = features - origin, known - origin
    similarities = _similarities(features, features, usual)
    covered = np.zeros(len(features), np.float32)
    for block in row_blocks(len(known), len(features)):
        np.maximum(covered, _similarities(known[block], features, usual).max(0), out=covered)
    weights, of_a_copy = weights.astype(np.float32), np.exp(-COPY_DISTANCE / REACH)

    def gain(row: int) -> float:
        return float(np.maximum(similarities[row] - covered, 0) @ weights)

    # A row's gain can only fall, so only the best so far need be worked out again.
    queue, picks = [(-gain(row), row) for row in range(len(features))], list[int]()
    heapq.heapify(queue)
    while queue and len(picks) < count:
        _, row = heapq.heappop(queue)
        if covered[row] >= of_a_copy:
            continue
        if (current := (-gain(row), row)) > (queue[0] if queue else current):
            heapq.heappush(queue, current)
        else:
            picks.append(row)
            np.maximum(covered, similarities[row], out=covered)
    return np.array(picks, np.int64), np.flatnonzero(covered >= of_a_copy)


def _similarities(some: Floats, others: Floats, usual: float) -> Floats:
    exponents = some @ others.T
    exponents -= row_dots(some, some)[:, None] / 2
    exponents -= row_dots(others, others) / 2
    exponents *= 2 / (REACH * usual)
    return np.asarray(np.exp(exponents.clip(-30, 0, out=exponents), out=exponents))
