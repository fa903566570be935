"""Each mechanism of `adapt`, on a pool where the result depends on it."""

import numpy as np

from fieldguide.base.arrays import softmax, unit_rows
from fieldguide.methods import transduction

SIZE = 40


class Pool:
    """Gaussian classes ``spread`` from the centre, scored by names that are off by ``error``."""

    def __init__(self, counts, seed=0, spread=3.0, error=1.0, examples=0, hub=0.0, templates=0):
        self.rng, self.spread, self.hub = np.random.default_rng(seed), spread, hub
        directions, errors = (unit_rows(self.rng.normal(size=(len(counts), SIZE))) for _ in range(2))
        self.means, self.names = spread * directions, unit_rows(directions + error * errors)
        (self.pool, _), (self.X, self.y) = self.draw(counts), self.draw(5 * np.array(counts))
        self.examples = self.draw(examples)
        form_letters = 1.5 * self.rng.normal(size=SIZE) + 0.2 * self.rng.normal(size=(templates, SIZE))
        self.pool = np.vstack([self.pool, form_letters], dtype=np.float32)

    def draw(self, counts):
        y = np.repeat(np.arange(len(self.means)), counts)
        return (self.means[y] + self.rng.normal(size=(len(y), SIZE))).astype(np.float32), y

    def scores(self, X):
        return (self.spread / 2 * X @ self.names.T + self.hub * np.eye(len(self.names))[0]).astype(np.float32)

    def adapted_scores(self):
        weight, head = transduction.fit_adaptation(self.pool, self.scores(self.pool), *self.examples)
        return weight * self.scores(self.X) + head(self.X)

    def gain(self):
        return np.mean(self.adapted_scores().argmax(1) == self.y) - np.mean(self.scores(self.X).argmax(1) == self.y)


def mean_gain(counts, **options):
    return np.mean([Pool(counts, seed, **options).gain() for seed in range(4)])


def changed_guesses(pool):
    return np.mean(pool.adapted_scores().argmax(1) != pool.scores(pool.X).argmax(1))


def test_further_rounds_recover_from_poor_names():
    assert mean_gain([30] * 20, error=2, spread=4) > 0.2


def test_form_letters_do_not_cancel_the_gain():
    assert mean_gain([80] * 4, templates=200) > mean_gain([80] * 4) - 0.02 > 0.04


def test_a_name_that_is_nearest_to_everything_is_corrected():
    assert mean_gain([150] * 3, spread=1, hub=1.2, error=0.5) > 0.12


def test_a_class_that_really_is_most_of_the_pool_keeps_its_lead():
    assert mean_gain([450, 50], spread=2.5, error=0.3) > -0.01


def test_no_guess_changes_where_the_classes_are_no_clusters():
    assert changed_guesses(Pool([100] * 4, spread=1, error=0.3)) == 0


def test_clean_clusters_under_the_wrong_names_give_no_confidence():
    pool = Pool([60] * 6, spread=8, error=50)
    pool.names, pool.hub = pool.names / 8, 0.6
    assert softmax(pool.adapted_scores()).max(1).mean() < 0.75
