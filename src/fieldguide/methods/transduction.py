"""Learn from a pool of unlabelled samples, given any method's scores of them. docs/gaussian.md explains the steps."""

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers, class_sums, row_dots, softmax, unit_rows
from fieldguide.base.numerics import rising_root
from fieldguide.base.progress import progress_bar
from fieldguide.head import Head
from fieldguide.statistics.linalg import nearest_neighbours, randomly_projected, whitening

NEIGHBOURS, NEIGHBOUR_DIMENSIONS = 5, 512
# A sample is a form letter if its neighbours lie within this share of the usual squared distance. One in ten stays.
TEMPLATE_DISTANCE, TEMPLATES_THINNED = 0.25, 10
# A name is a hub if it gets this share of the guesses, and this many times as many as another name does...
HUB_SHARE, HUB_ODDS, LEAST_HUB_SAMPLES = 0.75, 6.5, 100
# ...unless its class really is most of the pool. Then the others are a long tail of its scores, skewed by more than
# this, or centring cuts through its cluster and lowers the neighbours' agreement by this much.
HUB_SKEWNESS, HUB_AGREEMENT_LOSS = -0.67, 0.05
ROUNDS = 8
# Less weight than this would change next to no guess.
LEAST_SHARE = 0.02
# Added to the covariance, in units of its mean variance.
RIDGE = 2.0
# A class's mean starts as this many samples at the centre, and this many at those that the model likes best for it.
CENTRE_SAMPLES, FAVOURITE_SAMPLES, FAVOURITE_SHARPNESS = 3, 10, 1.3
# The odds for equal shares in a pool that looks even, how fast skew lowers them, and how far one round moves.
BALANCE_ODDS, BALANCE_DECAY, BALANCE_STEP = 2.8, 6.5, 0.7
# The weight of the log share of a class's side, and what a class without examples gains in each round.
SIDE_WEIGHT, UNSEEN_BONUS = 0.5, 0.4
# The weight of the model's own scores beside the Gaussians, in the result.
RESULT_OWN_WEIGHT = 0.2
# With this many samples a class, the Gaussians count half...
HALF_TRUSTED_SAMPLES = 5
# ...and less as the pool's classes have examples, which count half at this number, and as classes are missing from it.
EXAMPLES_DECAY, HALF_LABELLED_EXAMPLES, SKEW_DECAY = 1.85, 5, 18
# Any linear split into C parts makes neighbours agree by about this share, times C to this power. The Gaussians count
# in full once they beat that by the margin.
USUAL_AGREEMENT, AGREEMENT_POWER, AGREEMENT_MARGIN = 0.75, -0.2, 0.06
# Long texts agree by this much more, since they form groups by source and subject whatever their classes are.
LONG_TEXT_AGREEMENT = 0.08
# Each changed guess is taken to have gained this much accuracy; and accuracy to be the agreement to this power.
GAIN_OF_A_CHANGE, ACCURACY_POWER = 0.36, 1.2


def fit_adaptation(
    pool: Floats, scores: Floats, examples: Floats, targets: Integers, are_long_texts: bool = False
) -> tuple[float, Head]:
    """Fit a Gaussian for each class to the pool and the examples, and weigh them against the model's scores.

    Args:
        pool: ``(samples, feature_size)``, transformed.
        scores: ``(samples, classes)``: the model's calibrated scores of the pool.
        examples: ``(examples, feature_size)`` labelled samples. There may be none.
        targets: ``(examples,)``: their columns.
        are_long_texts: An average of many passages is mostly what all texts share, so it favours some names anyway.

    Returns:
        A weight for the model's scores, and a head to add to them. The head is zero if the pool changes no guess.
    """
    # 1. Thin out form letters, which would take a class for themselves.
    neighbours, distances = _neighbours(pool)
    is_template = distances < TEMPLATE_DISTANCE * np.median(distances)
    if (dropped := is_template & (np.cumsum(is_template) % TEMPLATES_THINNED != 1)).any():
        pool, scores = pool[~dropped], scores[~dropped]
        neighbours, _ = _neighbours(pool)

    # 2. Correct a name that is nearest to everything. Examples would have done that already.
    has_hub = len(targets) == 0 and _has_hub(scores, neighbours, are_long_texts)
    offsets = -scores.mean(0) if has_hub else np.zeros_like(scores[0])
    own = np.log(softmax(scores + offsets).clip(min=1e-30))

    # 3. Alternate between the classes' Gaussians and the pool's assignments to them.
    is_unseen = np.bincount(targets, minlength=own.shape[1]) == 0
    skew, samples_a_class = _skew_and_density(own, is_unseen)
    samples = np.vstack([pool, examples])
    origin = samples.mean(0)
    samples -= origin
    to_white = whitening(samples, RIDGE)
    in_white = _rounds(samples @ to_white, own, targets, skew, _share(samples_a_class / HALF_TRUSTED_SAMPLES))
    gaussians = Head(weight := to_white @ in_white.weight, in_white.bias - origin @ weight)

    # 4. Move towards those as far as the evidence allows, and not at all unless the classes are clusters in the pool.
    from_pool = gaussians(pool)
    agreement = _agreement((RESULT_OWN_WEIGHT * own + from_pool).argmax(1), neighbours)
    counts = np.bincount(targets, minlength=own.shape[1])
    labelled = float(np.exp(own).mean(0) @ (counts / (counts + HALF_LABELLED_EXAMPLES)))
    usual = USUAL_AGREEMENT * (len(pool) / samples_a_class) ** AGREEMENT_POWER
    usual += LONG_TEXT_AGREEMENT if are_long_texts else 0
    share = _share(samples_a_class / HALF_TRUSTED_SAMPLES * np.exp(-EXAMPLES_DECAY * labelled - SKEW_DECAY * skew**4))
    share *= min(max((agreement - usual) / AGREEMENT_MARGIN, 0), 1)
    share = share if share >= LEAST_SHARE else 0.0
    own_weight = 1 - share + share * RESULT_OWN_WEIGHT

    # 5. Calibrate. The agreement says how hard the job is, unless examples have said so and the pool is not used.
    # Clean clusters may still have the wrong names, which shows in guesses that do not survive centring.
    chance, stable = 1 / own.shape[1], np.mean(scores.argmax(1) == (scores - scores.mean(0)).argmax(1))
    expected = min(chance + (1 - chance) * max(agreement, 0) ** ACCURACY_POWER, stable)
    least_confidence = expected if share or len(targets) == 0 else 0
    sharpness = _sharpness(own, own_weight * own + share * from_pool, least_confidence)
    added = Head(share * gaussians.weight, share * gaussians.bias + own_weight * offsets)
    return sharpness * own_weight, added * sharpness


def _neighbours(pool: Floats) -> tuple[Integers, Floats]:
    """Each sample's nearest others by direction from the centre, and how far the furthest of them is."""
    units = unit_rows(randomly_projected(pool - pool.mean(0), NEIGHBOUR_DIMENSIONS))
    neighbours, cosines = nearest_neighbours(units, len(units), min(NEIGHBOURS, len(units) - 1))
    return neighbours, 1 - cosines.min(1)


def _has_hub(scores: Floats, neighbours: Integers, is_expected: bool) -> bool:
    shares = np.bincount(scores.argmax(1)) / len(scores)
    share, leads = shares.max(), scores[:, shares.argmax()] - scores.mean(1)
    stands_out = share >= HUB_SHARE and share * (scores.shape[1] - 1) >= HUB_ODDS * (1 - share)
    if not (stands_out or is_expected) or len(scores) < LEAST_HUB_SAMPLES:
        return False
    has_tail = np.mean((leads - leads.mean()) ** 3) < HUB_SKEWNESS * leads.std() ** 3
    plain, centred = (_agreement(each.argmax(1), neighbours) for each in (scores, scores - scores.mean(0)))
    return not has_tail and (is_expected or centred > plain - HUB_AGREEMENT_LOSS)


def _skew_and_density(scores: Floats, is_unseen: Booleans) -> tuple[float, float]:
    """The guesses' divergence from equal shares on each side, and the samples for each class that they really use."""
    shares = np.bincount(scores.argmax(1), minlength=scores.shape[1]) / len(scores)
    used, even = shares[shares > 0], _evened(shares, is_unseen)[shares > 0]
    return float(used @ np.log(used / even)), len(scores) * float(np.exp(used @ np.log(used)))


def _rounds(white: Floats, own: Floats, targets: Integers, skew: float, trust: float) -> Head:
    """Expectation maximization. ``white`` is the pool followed by the examples, and ``own`` the log probabilities."""
    samples, classes = own.shape
    pool, lengths = white[:samples], row_dots(white[:samples], white[:samples])[:, None]
    example_counts = np.bincount(targets, minlength=classes).astype(np.float32)
    is_unseen, example_sums = example_counts == 0, class_sums(white[samples:], targets, classes)
    favourites = FAVOURITE_SAMPLES * _probabilities(FAVOURITE_SHARPNESS * own.T).T
    favourite_sums, spread = favourites.T @ pool, _spread(own)
    # Classes are pushed towards equal shares only if the pool looks even, and otherwise follow their own shares.
    balance = _share(BALANCE_ODDS * np.exp(-BALANCE_DECAY * skew))

    assignments, offsets = _probabilities(FAVOURITE_SHARPNESS * own), np.zeros(classes, np.float32)
    with progress_bar(ROUNDS, "Adapting", "rounds") as bar:
        for _ in range(ROUNDS):
            counts, sums = assignments.sum(0) + example_counts, assignments.T @ pool + example_sums
            totals = counts + CENTRE_SAMPLES + FAVOURITE_SAMPLES
            head = _discriminant((sums + favourite_sums) / totals[:, None], sums, counts, len(white))

            # The noise in a mean lengthens it, which would cost a small class its samples.
            own_shares = (assignments + favourites) / totals
            noise = lengths.mean() * ((own_shares**2).sum(0) + example_counts / totals**2)
            head = Head(head.weight, head.bias + noise / 2)
            left_out = head(pool) - own_shares * lengths  # or every sample would vote for the class that it is in
            scale = spread / _spread(left_out)
            sizes = assignments.sum(0) + CENTRE_SAMPLES
            of_side = np.log(_evened(sizes, is_unseen))
            priors = (1 - balance) * (np.log(sizes) - of_side) + SIDE_WEIGHT * of_side

            scores = own + trust * scale * left_out + priors + np.float32(UNSEEN_BONUS) * is_unseen
            shares = _probabilities(scores + offsets).mean(0)
            excess = np.log(shares / _evened(shares, is_unseen) + 1e-3)
            offsets -= BALANCE_STEP * (balance * excess + (1 - balance) * offsets)
            assignments = _probabilities(scores + offsets)
            bar.update()
    return Head(scale * head.weight, scale * head.bias + priors + offsets)


def _evened(amounts: Floats, is_unseen: Booleans) -> Floats:
    """Each class's amount replaced by the mean of its side: the classes with examples, or those without."""
    sides = is_unseen.astype(np.intp)
    return np.asarray(np.bincount(sides, amounts)[sides] / np.bincount(sides)[sides], amounts.dtype)


def _discriminant(means: Floats, sums: Floats, counts: Floats, samples: int) -> Head:
    """Gaussians whose covariance is the identity less that between the classes, inverted by Woodbury's identity."""
    between = sums / np.sqrt((counts + 1) * samples)[:, None]
    inner = np.eye(len(means)) - between @ between.T
    duals = means + np.linalg.solve(inner, between @ means.T).astype(np.float32).T @ between
    return Head(duals.T, -row_dots(duals, means) / 2)


def _agreement(guesses: Integers, neighbours: Integers) -> float:
    """How often neighbours get the same guess, from 0 for chance to 1: Cohen's kappa."""
    shares = np.bincount(guesses) / len(guesses)
    chance = float(shares @ shares)
    return (float(np.mean(guesses[neighbours] == guesses[:, None])) - chance) / (1 - chance or 1)


def _sharpness(own: Floats, adapted: Floats, least_confidence: float) -> float:
    """What makes the adapted scores as confident as the model's own, plus the gain to be expected."""
    changed, before = np.mean(adapted.argmax(1) != own.argmax(1)), float(np.exp(own.max(1)).mean())
    wanted = max(before + min(GAIN_OF_A_CHANGE * changed, (1 - before) / 2), least_confidence)

    def excess(sharpness: float) -> float:
        return float(_probabilities(sharpness * adapted).max(1).mean() - wanted)

    return rising_root(excess, 0.5, 6)


def _probabilities(scores: Floats) -> Floats:
    return softmax(np.maximum(scores - scores.max(1, keepdims=True), -30))  # denormals are slow


def _spread(scores: Floats) -> float:
    return float(np.median(scores.std(1))) or 1.0


def _share(odds: float) -> float:
    return float(odds / (1 + odds))
