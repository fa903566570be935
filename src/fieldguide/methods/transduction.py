"""Learn from a pool of unlabelled samples, given any method's scores of them.

The constants were fitted together by gradient descent, on about a hundred problems made from the training rows of
photo, text, attribute, measurement and simulated data.
"""

from dataclasses import dataclass
from operator import mul

import numpy as np
from scipy.sparse import csr_array
from scipy.special import entr, rel_entr

from fieldguide.base.arrays import Booleans, Floats, Integers, class_sums, row_dots, softmax, unit_rows
from fieldguide.base.numerics import rising_root
from fieldguide.base.progress import progress_bar
from fieldguide.head import Head
from fieldguide.statistics.linalg import nearest_neighbours, whitening

ROUNDS = 12
# Added to the covariance, in units of its mean variance: the first in full only in many dimensions, and the second
# times the dimensions over the samples.
RIDGE, HALF_RIDGE_DIMENSIONS, SCARCITY_RIDGE = 1.8, 60, 0.9
# A class's mean starts as this many samples at the centre, and this many at those that the model likes best for it.
CENTRE_SAMPLES, FAVOURITE_SAMPLES, FAVOURITE_SHARPNESS = 2.8, 9.5, 2.25
# How much of what the noise in a mean costs its class is given back.
NOISE_REFUND = 1.1
FIRST_SHARPNESS = 9.0
NEIGHBOURS, NEIGHBOUR_TEMPERATURE = 10, 0.05
# The odds of the neighbours against a sample itself: in a dense pool, where they agree as much as usual.
NEIGHBOUR_ODDS, HALF_DENSE_SAMPLES, USUAL_AGREEMENT, AGREEMENT_POWER = 1.2, 58, 0.7, 6
# The odds for equal shares in a pool that looks even, how fast skew lowers them, and how far one round moves.
BALANCE_ODDS, BALANCE_DECAY, BALANCE_STEP = 2.8, 4.9, 0.7
SHARE_SMOOTHING = 3.2
# The weight of the model's own scores rises over the rounds. The others are those of the Gaussians; of a class's log
# share within its side; of that side's; and of having no examples, to make up for the others' better means.
FIRST_OWN_WEIGHT, LAST_OWN_WEIGHT, ROUND_WEIGHTS = 0.9, 1.38, (1.15, 1.45, 0.4, 0.7)
RESULT_OWN_WEIGHT, RESULT_WEIGHTS = 0.2, (0.82, 1.0, 0.6, 0.1)
# With this many samples a class, the Gaussians count half, given a model that is as unsure as usual...
HALF_TRUSTED_SAMPLES, USUAL_DOUBT, DOUBT_POWER = 5.2, 0.3, 1.8
# ...and less as the pool's classes have examples, which count half at this number, and as classes are missing from it.
EXAMPLES_DECAY, HALF_LABELLED_EXAMPLES, SKEW_DECAY = 1.85, 5, 18
# Of the third of the pool that the model was surest of, this share more may change than it expected to have wrong.
MOST_OVERRULED = 0.05
# Each changed guess is taken to have gained at least this much accuracy.
GAIN_OF_A_CHANGE = 0.36


@dataclass(frozen=True)
class PoolSummary:
    """What the model's own guesses say of a pool.

    Attributes:
        skew: How unevenly they are spread over the classes: their divergence from equal shares among
            the classes with examples, and among those without.
        samples_a_class: The pool's size over the effective number of classes in it.
    """

    skew: float
    samples_a_class: float

    @classmethod
    def of(cls, scores: Floats, targets: Integers) -> "PoolSummary":
        """From the ``(samples, classes)`` scores, and the examples' columns."""
        samples, classes = scores.shape
        shares = np.bincount(scores.argmax(1), minlength=classes) / samples
        even = _evened(shares, ~np.isin(np.arange(classes), targets))
        return cls(float(rel_entr(shares, even).sum()), samples / float(np.exp(entr(shares).sum())))


def fit_adaptation(pool: Floats, scores: Floats, examples: Floats, targets: Integers) -> tuple[float, Head]:
    """Fit a Gaussian for each class to the pool and the examples, and weigh them against the model's scores.

    Args:
        pool: ``(samples, feature_size)``, transformed.
        scores: ``(samples, classes)``: the model's calibrated scores of the pool.
        examples: ``(examples, feature_size)`` labelled samples. There may be none.
        targets: ``(examples,)``: their columns.

    Returns:
        A weight for the model's scores, and a head to add to them.
    """
    # 1. Whiten, so that the shared covariance needs only a correction for the class means in each round.
    samples = np.vstack([pool, examples])
    origin, size = samples.mean(0), samples.shape[1]
    samples -= origin
    to_white = whitening(samples, RIDGE * size / (size + HALF_RIDGE_DIMENSIONS) + SCARCITY_RIDGE * size / len(samples))
    white = samples @ to_white

    # 2. Alternate between the classes' Gaussians and the pool's assignments to them.
    log_probabilities, summary = np.log(softmax(scores).clip(min=1e-30)), PoolSummary.of(scores, targets)
    in_white = _rounds(white, log_probabilities, targets, summary)
    weight = to_white @ in_white.weight
    gaussians = Head(weight, in_white.bias - origin @ weight)

    # 3. Move from the model's scores towards those as far as the evidence allows, and calibrate.
    from_pool, share = gaussians(pool), _evidence(np.exp(log_probabilities), targets, summary)

    def mixed(share: float) -> Floats:
        return np.asarray((1 - share + share * RESULT_OWN_WEIGHT) * log_probabilities + share * from_pool)

    while share > 1e-3 and _overrules(log_probabilities, mixed(share)):
        share *= 0.7
    sharpness = _sharpness(log_probabilities, mixed(share))
    return sharpness * (1 - share + share * RESULT_OWN_WEIGHT), gaussians * (sharpness * share)


def _rounds(white: Floats, log_probabilities: Floats, targets: Integers, summary: PoolSummary) -> Head:
    """Expectation maximization. ``white`` is the pool followed by the examples."""
    samples, classes = log_probabilities.shape
    pool, lengths = white[:samples], row_dots(white[:samples], white[:samples])[:, None]
    example_counts = np.bincount(targets, minlength=classes).astype(np.float32)
    is_unseen = example_counts == 0
    example_sums = class_sums(white[samples:], targets, classes)
    favourites = FAVOURITE_SAMPLES * _probabilities(FAVOURITE_SHARPNESS * log_probabilities.T).T
    favourite_sums = favourites.T @ pool
    smoothing = _Smoothing.of(white, np.exp(log_probabilities), targets, summary)
    # Classes are pushed towards equal shares only if the pool looks even, and otherwise follow their own shares.
    balance = _share(BALANCE_ODDS * np.exp(-BALANCE_DECAY * summary.skew))
    trust, spread = _share(summary.samples_a_class / HALF_TRUSTED_SAMPLES), _spread(log_probabilities)

    assignments, offsets = _probabilities(FIRST_SHARPNESS * log_probabilities), np.zeros(classes, np.float32)
    with progress_bar(ROUNDS, "Adapting", "rounds") as bar:
        for own_weight in np.geomspace(FIRST_OWN_WEIGHT, LAST_OWN_WEIGHT, ROUNDS).tolist():
            assignments = smoothing(assignments)
            counts, sums = assignments.sum(0) + example_counts, assignments.T @ pool + example_sums
            totals = counts + CENTRE_SAMPLES + FAVOURITE_SAMPLES
            head = _discriminant((sums + favourite_sums) / totals[:, None], sums, counts, len(white))

            own_shares = (assignments + favourites) / totals
            noise = lengths.mean() * ((own_shares**2).sum(0) + example_counts / totals**2)
            head = Head(head.weight, head.bias + NOISE_REFUND * noise / 2)
            left_out = head(pool) - own_shares * lengths  # or every sample would vote for the class that it is in
            scale = spread / _spread(left_out)
            sizes = assignments.sum(0) + SHARE_SMOOTHING
            of_side = np.log(_evened(sizes, is_unseen))
            priors = ((1 - balance) * (np.log(sizes) - of_side), of_side, is_unseen.astype(np.float32))

            terms = (trust * scale * left_out, *priors)
            scores = own_weight * log_probabilities + sum(map(mul, ROUND_WEIGHTS, terms))
            shares = _probabilities(scores + offsets).mean(0)
            excess = np.log(shares / _evened(shares, is_unseen) + 1e-3)
            offsets -= BALANCE_STEP * (balance * excess + (1 - balance) * offsets)
            assignments = _probabilities(scores + offsets)
            bar.update()
    bias = sum(map(mul, RESULT_WEIGHTS, (scale * head.bias, *priors)))
    return Head(RESULT_WEIGHTS[0] * scale * head.weight, bias + offsets)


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


@dataclass(frozen=True)
class _Smoothing:
    """Mixes each pool sample's assignment with those of its nearest neighbours, labelled or not."""

    own_share: float
    from_pool: csr_array
    from_examples: Floats

    @classmethod
    def of(cls, white: Floats, probabilities: Floats, targets: Integers, summary: PoolSummary) -> "_Smoothing":
        samples, classes = probabilities.shape
        neighbours, cosines = nearest_neighbours(unit_rows(white), samples, min(NEIGHBOURS, len(white) - 1))
        starts = np.arange(samples + 1) * neighbours.shape[1]
        weights = softmax(cosines / NEIGHBOUR_TEMPERATURE)
        graph = csr_array((weights.ravel(), neighbours.ravel(), starts), (samples, len(white)))
        labels = csr_array(
            (np.ones(len(targets), np.float32), (np.arange(len(targets)), targets)), (len(targets), classes)
        )
        from_pool, from_examples = graph[:, :samples], (graph[:, samples:] @ labels).toarray()

        # Neighbours help where they tend to be of one class, as paraphrases are and bird species are not.
        agreement = np.vdot(probabilities, from_pool @ probabilities + from_examples) / np.vdot(
            probabilities, probabilities
        )
        density = _share(summary.samples_a_class / HALF_DENSE_SAMPLES)
        share = _share(NEIGHBOUR_ODDS * density * (agreement / USUAL_AGREEMENT) ** AGREEMENT_POWER)
        return cls(1 - share, share * from_pool, share * from_examples)

    def __call__(self, assignments: Floats) -> Floats:
        return np.asarray(self.own_share * assignments + self.from_pool @ assignments + self.from_examples)


def _evidence(probabilities: Floats, targets: Integers, summary: PoolSummary) -> float:
    """How far to move, from 0 to 1. A large pool counts; a sure model, examples and missing classes hold it back."""
    counts = np.bincount(targets, minlength=probabilities.shape[1])
    labelled = float(probabilities.mean(0) @ (counts / (counts + HALF_LABELLED_EXAMPLES)))
    doubt = (1.02 - float(probabilities.max(1).mean())) / USUAL_DOUBT
    odds = summary.samples_a_class / HALF_TRUSTED_SAMPLES * doubt**DOUBT_POWER
    return _share(odds * np.exp(-EXAMPLES_DECAY * labelled - SKEW_DECAY * summary.skew**4))


def _overrules(log_probabilities: Floats, adapted: Floats) -> bool:
    """Whether too many sure guesses change, as when strangers have taken classes over."""
    confidences = np.exp(log_probabilities.max(1))
    is_sure = confidences >= np.quantile(confidences, 2 / 3)
    changed = np.mean(adapted[is_sure].argmax(1) != log_probabilities[is_sure].argmax(1))
    return bool(changed > 1 - confidences[is_sure].mean() + MOST_OVERRULED)


def _sharpness(log_probabilities: Floats, adapted: Floats) -> float:
    """What makes the adapted scores at least as confident as the model's own, plus the gain to be expected."""
    changed = np.mean(adapted.argmax(1) != log_probabilities.argmax(1))
    before = float(np.exp(log_probabilities.max(1)).mean())
    wanted = before + min(GAIN_OF_A_CHANGE * changed, (1 - before) / 2)

    def excess(sharpness: float) -> float:
        return float(_probabilities(sharpness * adapted).max(1).mean() - wanted)

    return rising_root(excess, 1, 4)


def _probabilities(scores: Floats) -> Floats:
    return softmax(np.maximum(scores - scores.max(1, keepdims=True), -30))  # denormals are slow


def _spread(scores: Floats) -> float:
    return float(np.median(scores.std(1))) or 1.0


def _share(odds: float) -> float:
    return float(odds / (1 + odds))
