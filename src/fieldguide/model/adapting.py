"""Give a model a pool of unlabelled inputs, and adapt its predictor to that pool."""

from dataclasses import replace

import numpy as np

from fieldguide.base import limits
from fieldguide.base.arrays import Floats
from fieldguide.base.errors import InputError
from fieldguide.data.dataset import Dataset
from fieldguide.data.inputs import Inputs
from fieldguide.data.skipping import report_unreadable
from fieldguide.head import NEVER, Head
from fieldguide.methods.transduction import fit_adaptation
from fieldguide.model.examples import retained_examples
from fieldguide.model.state import Model, Pool
from fieldguide.prediction.adaptation import Adaptation
from fieldguide.prediction.input_format import InputFormat

POOL_SAMPLES, POOL_VALUES = 2**13, 2**24
# Lower than the bar for `unfamiliar`: a stranger that stays does more harm than a known input that goes.
MOST_NOVELTY = 0.97
LEAST_SAMPLES = 10
# With fewer examples the pool itself sets the scale of novelty, which then cannot show its strangers. So it is cut this
# many times as far beyond its median distance from the names as its nearest tenth lies before it.
EXAMPLES_TO_REPLACE_POOL, MOST_SPREADS = 50, 1.2


def with_pool(model: Model, data: Dataset | None, device: str) -> Model:
    """The model with a sample of these inputs as its pool, not yet adapted to it. Only that sample is encoded."""
    if data is None:
        return model if model.pool is None else replace(model, pool=None)
    model.predictor.ready()
    most = min(POOL_SAMPLES, POOL_VALUES // model.predictor.inputs.feature_size)
    inputs = sampled_pool(data, most, model.predictor.inputs, model.predictor.about.seed, device)
    keys, distinct = np.unique(inputs.fingerprints(model.index.row_hash), return_index=True)
    is_long = np.zeros(len(keys), bool) if inputs.passages is None else inputs.passages.lengths[distinct] > 0
    return replace(model, pool=Pool(np.asarray(inputs.items[distinct]), keys, is_long))


def sampled_pool(data: Dataset, most: int, expected: InputFormat, seed: int, device: str) -> Inputs:
    """The readable ones among so many of the inputs, encoded."""
    if len(data.inputs) > most:
        data = data[np.sort(np.random.default_rng(seed).choice(len(data.inputs), most, replace=False))]
    inputs = expected.encoded_as_far_as_readable(data, device)
    report_unreadable(data, inputs, "They were skipped.")
    if len(inputs := inputs[inputs.readable_rows]) == 0:
        raise InputError(f"{inputs.prefix}There are no inputs to adapt to. Give some, or None to undo an adaptation.")
    return inputs


def adaptation_of(model: Model) -> Adaptation | None:
    """What the model's unadapted predictor learns from its pool, if it has one."""
    if model.pool is None:
        return None
    predictor, pool = model.predictor, model.pool.without(model.index.keys)
    limits.require_at_most(
        limits.ADAPTED_CLASSES, len(predictor.labels), "The adapted model has {} classes", "Use fewer, or no pool."
    )
    transform, _ = predictor.ready()
    features = _without_strangers(pool.features, model) if len(pool) else pool.features
    if len(features) < LEAST_SAMPLES:
        return None
    scores = predictor.decision_function(features)
    columns = np.flatnonzero(scores[0] > NEVER / 2)  # the others are never predicted, and stay so
    if len(columns) < 2:
        return None
    examples = retained_examples(model, POOL_SAMPLES)
    examples = examples[np.isin(examples.targets, columns)]
    targets = np.searchsorted(columns, examples.targets)
    weight, head = fit_adaptation(
        transform(features), scores[:, columns], examples.features, targets, pool.is_mostly_long
    )

    whole = Head(np.zeros((len(head.weight), scores.shape[1]), np.float32), np.zeros(scores.shape[1], np.float32))
    # The prior is added afterwards at its full weight, so that changing it still follows Bayes' rule.
    from_prior = np.zeros_like(whole.bias)
    from_prior[columns] = (weight - 1) * predictor.prior_logits[columns]
    whole.weight[:, columns], whole.bias[columns] = head.weight, head.bias + from_prior[columns]
    return Adaptation(weight, whole, from_prior)


def _without_strangers(features: Floats, model: Model) -> Floats:
    (transform, _), familiarity = model.predictor.ready(), model.predictor.familiarity
    is_known = model.predictor.novelty(features) <= MOST_NOVELTY
    has_own_scale = model.names_share_the_space() and len(model.index) < EXAMPLES_TO_REPLACE_POOL
    if has_own_scale and familiarity and familiarity.of_unseen:
        distances = familiarity.of_unseen.distances_of(transform(features))
        near, median = np.quantile(distances, [0.1, 0.5])
        is_known &= distances <= median + MOST_SPREADS * (median - near)
    return np.asarray(features[is_known])
