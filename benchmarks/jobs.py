"""Whole jobs under the defaults: is the model ahead of what a person could do instead, and is what it says true?

With ``held_out``, a job's test rows are a third of its training rows. Every setting is chosen on those.
"""

import csv
import warnings
from dataclasses import dataclass, replace
from functools import cache
from operator import neg
from pathlib import Path

import numpy as np
from harness import MINILM, SIGLIP
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, f1_score
from sklearn.svm import LinearSVC

from fieldguide import ZeroShotClassifier, embed
from fieldguide.base.arrays import unit_rows
from fieldguide.data.inputs import Inputs
from fieldguide.encoders import DEFAULT_ENCODERS

warnings.filterwarnings("ignore", "The number of unique classes|.*(appear again|are unfamiliar|always naming one)")

JOBS = ("emotion", "sentiment", "news", "spam", "issues", "german", "steel", "banking77", "hwu64", "birds50", "grocery")
ALL_JOBS = (*JOBS, "mattress", "gaming", "goemotions")
POOL_ROWS, DRAWS = 1500, 5
FIGURES = ("score", "lead", "pool", "away", "bold", "sure", "estimate")


@dataclass(frozen=True)
class Rows:
    inputs: np.ndarray
    y: np.ndarray
    encoded: Inputs

    @property
    def X(self):
        return self.encoded.items

    def __len__(self):
        return len(self.y)

    def __getitem__(self, rows):
        rows = np.arange(len(self))[rows]
        return Rows(self.inputs[rows], self.y[rows], self.encoded[rows])


@dataclass(frozen=True, eq=False)
class Job:
    name: str
    encoder: str
    names: np.ndarray
    pool: Rows
    test: Rows

    def score(self, predicted):
        """The mean of accuracy and macro F1."""
        truth = self.test.y
        return 50 * (np.mean(predicted == truth) + f1_score(truth, predicted, average="macro", labels=np.unique(truth)))

    def model(self, rows):
        return ZeroShotClassifier(self.names.tolist()).fit(self.pool.encoded[rows], self.pool.y[rows])


def labelled_inputs(folder, stems):
    """A table's last column is the label, and its others make one text. Rows with no class or several are left out."""
    pairs = [(path, path.parent.name) for stem in stems for path in sorted(folder.glob(f"{stem}/*/*"))]
    for path in filter(Path.exists, (folder / f"{stem}.csv" for stem in stems)):
        with path.open(encoding="utf-8", newline="") as file:
            pairs += [("\n".join(row[:-1]), row[-1]) for row in list(csv.reader(file))[1:]]
    return [(item, label) for item, label in pairs if label != "(none)" and ";" not in label]


@cache
def read_job(folder, held_out=False):
    encoder = MINILM
    if (folder / "train").is_dir():
        encoder = SIGLIP
    elif folder.name == "german":
        encoder = DEFAULT_ENCODERS["other scripts"]

    def rows_of(stems, most):
        pairs = labelled_inputs(folder, stems)
        inputs, y = zip(*(pairs[at] for at in np.random.default_rng(0).permutation(len(pairs))[:most]), strict=True)
        with warnings.catch_warnings(action="ignore"):
            encoded = embed(list(inputs), encoder)
        encoded = replace(encoded, items=unit_rows(encoded.items))
        return Rows(np.array(inputs, object), np.array(y), encoded)[encoded.readable_rows]

    if held_out:
        rows = rows_of(["train", "later"], 3 * POOL_ROWS // 2)
        pool, test = rows[: 2 * len(rows) // 3], rows[2 * len(rows) // 3 :]
    else:
        pool, test = rows_of(["train", "later"], POOL_ROWS), rows_of(["test"], POOL_ROWS)
    return Job(folder.name, encoder, np.unique(pool.y), pool, test[np.isin(test.y, pool.y)])


@cache
def name_vectors(job):
    caption = "a photo of a {}." if job.encoder == SIGLIP else "{}"
    return unit_rows(embed([caption.format(name.replace("_", " ").lower()) for name in job.names], job.encoder).items)


@cache
def baselines(job, rows, has_pool):
    """The nearest name, also less the pool's mean; logistic regression, plain and balanced; and TF-IDF with an SVM."""
    labelled, names, test = job.pool[list(rows)], name_vectors(job), job.test
    guesses = [job.names[((test.X - centre) @ names.T).argmax(1)] for centre in (0, has_pool * job.pool.X.mean(0))]
    y = np.append(labelled.y, job.names)
    for weights in (None, "balanced") if rows else ():
        logistic = LogisticRegression(C=30, class_weight=weights, max_iter=300)
        guesses.append(logistic.fit(np.vstack([labelled.X, names]), y).predict(test.X))
    if rows and job.encoder != SIGLIP:
        words = TfidfVectorizer(sublinear_tf=True)
        machine = LinearSVC(class_weight="balanced").fit(words.fit_transform([*labelled.inputs, *job.names]), y)
        guesses.append(machine.predict(words.transform(test.inputs)))
    return [job.score(guess) for guess in guesses]


def at_random(count, with_pool=False):
    def stage(job, rng):
        rows = rng.permutation(len(job.pool))[:count]
        return job.model(rows).adapt(job.pool.encoded if with_pool else None), rows

    return stage


def eight_each(job, rng):
    rows = np.hstack([rng.permutation(np.flatnonzero(job.pool.y == name))[:8] for name in job.names])
    return job.model(rows), rows


def suggested(job, rng):
    """Names and a pool, and then three rounds of what `suggest` picks."""
    offered = rng.permutation(len(job.pool))[: len(job.pool) * 9 // 10]
    rows = offered[:0]
    model = job.model(rows).adapt(job.pool.encoded[offered])
    for count in (20, 30, 50):
        picked = offered[model.suggest(job.pool.encoded[offered], count)]
        model.partial_fit(job.pool.encoded[picked], job.pool.y[picked])
        rows = np.append(rows, picked)
    return model, rows


STAGES = {
    "names": (at_random(0), 1),
    "names, pool": (at_random(0, with_pool=True), 1),
    "20 at random, pool": (at_random(20, with_pool=True), DRAWS),
    "8 of each class": (eight_each, DRAWS),
    "100 at random": (at_random(100), DRAWS),
    "100 suggested, pool": (suggested, DRAWS),
    "all labels": (at_random(POOL_ROWS), 1),
}


def figures_of(job, model, rows):
    predictions, has_pool = model.classify(job.test.encoded), model.model_.pool is not None
    guess = predictions.guess.astype(str)
    right, sure = guess == job.test.y, predictions.confidence >= 0.9
    figures = dict.fromkeys(FIGURES, np.nan) | {
        "score": job.score(guess),
        "away": 100 * np.mean(predictions.status == "unfamiliar"),
        "bold": 100 * (predictions.confidence.mean() - right.mean()),
        "baselines": baselines(job, tuple(rows.tolist()), has_pool),
    }
    if sure.sum() >= 30:
        figures["sure"] = 100 * right[sure].mean()
    if model.estimate_ is not None and model.predictor_.seen.all():
        figures["estimate"] = 100 * (model.estimate_.seen - balanced_accuracy_score(job.test.y, guess))
    if has_pool:
        figures["pool"] = figures["score"] - job.score(model.adapt(None).predict(job.test.encoded))
    return figures


def measure(job, stage, most_draws=DRAWS):
    """The means over the draws, and the score of the worst."""
    draw, count = STAGES[stage]
    runs = [figures_of(job, *draw(job, np.random.default_rng(seed))) for seed in range(min(count, most_draws))]
    with warnings.catch_warnings(action="ignore"):  # of a figure that no draw has
        means = {key: float(np.nanmean([run[key] for run in runs])) for key in FIGURES}
    means["lead"] = means["score"] - float(np.mean([run["baselines"] for run in runs], axis=0).max())
    return means | {"worst": min(run["score"] for run in runs)}


def jobs(bench):
    results = {name: {stage: measure(read_job(bench.data / name), stage) for stage in STAGES} for name in JOBS}

    def scores(stages):
        rows = [["Score (lead)", *stages]]
        for name, figures in results.items():
            rows.append([name, *(f"{figures[s]['score']:.1f} ({figures[s]['lead']:+.1f})" for s in stages)])
        return rows

    def worst(figures, key, badness):
        values = [stage[key] for stage in figures.values() if not np.isnan(stage[key])]
        return float(max(values, key=badness)) if values else ""

    yield "jobs", scores(list(STAGES))
    yield "headline", scores(["names, pool", "8 of each class", "100 suggested, pool", "all labels"])
    rows = [["Job", "Mean lead", "Worst draw", "Pool", "Turned away", "Too confident", "Right when sure", "Estimate"]]
    for name, figures in results.items():
        lead = float(np.mean([stage["lead"] for stage in figures.values()]))
        below_mean = float(min(stage["worst"] - stage["score"] for stage in figures.values()))
        checks = {"pool": neg, "away": abs, "bold": abs, "sure": neg, "estimate": abs}
        rows.append([name, lead, below_mean, *(worst(figures, key, badness) for key, badness in checks.items())])
    yield "jobs-worst", rows
