"""Several labels for one input: accuracy beside two baselines, the constants, and the cost."""

import csv
import warnings
from dataclasses import dataclass
from functools import cache
from unittest.mock import patch

import numpy as np
from harness import MINILM, SIGLIP, best_seconds, changes_with_other_values
from jobs import Rows, labelled_inputs, read_job
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from fieldguide import MultiLabelClassifier, embed, load, no_cache
from fieldguide.metrics import micro_f1
from fieldguide.multilabel import learning, naming, validation, weighing
from fieldguide.multilabel.scorer import LENGTH, NAME, WORDS

DRAWS, NLUPP_FOLDS = 5, 20
# NLU++ has no training rows as such. Every setting is chosen on its first folds.
FOLDS_FOR_SETTINGS = 12
CONSTANTS = {
    learning: {"NAME_SPREAD": (0.6, 2), "WEIGHT_PENALTY": (0.01, 0.1), "CHANCE_SCORE": (0, 2), "WORD_STEPS": (12, 30)},
    naming: {"SHARED_PART": (0.4, 0.9), "MOVED_SHARE": (0, 0.8)},
    validation: {"WORD_PENALTIES": ((0.012,), (0.1,))},
    weighing: {"DEVIATION": (0.15, 0.5), "CLASS_DEVIATION": (0.01, 0.8), "LEAST_GIVEN": (0, 0.8)},
}


@dataclass(frozen=True, eq=False)
class Tagged:
    """The rows' ``y`` is a matrix of 0 and 1. ``parts`` has each row's published fold, or 1 for a test row."""

    names: list
    rows: Rows
    parts: np.ndarray

    @classmethod
    def of(cls, inputs, label_lists, parts, encoder=MINILM, encoded=None):
        names = sorted({label for labels in label_lists for label in labels} - {"(none)"})
        y = np.array([[name in labels for name in names] for labels in label_lists], np.int8)
        return cls(names, Rows(np.array(inputs, object), y, encoded or embed(list(inputs), encoder)), np.array(parts))

    def model(self, rows, withheld=()):
        y = rows.y.copy()
        y[:, list(withheld)] = 0
        return MultiLabelClassifier(self.names).fit(rows.encoded, y)

    def from_names(self, pool):
        return self.model(pool[:0]).adapt(pool.encoded)


@cache
def read_tagged(folder):
    tables = [folder / "all.csv"] if (folder / "all.csv").exists() else [folder / "train.csv", folder / "test.csv"]
    records = []
    for part, path in enumerate(tables):
        with path.open(encoding="utf-8", newline="") as file:
            records += [{"fold": part} | record for record in csv.DictReader(file)]
    inputs = [record["text"] if "text" in record else folder / record["image"] for record in records]
    labels, parts = [record["labels"].split(";") for record in records], [int(record["fold"]) for record in records]
    return Tagged.of(inputs, labels, parts, MINILM if "text" in records[0] else SIGLIP)


def joined_requests(folder, rng):
    """Simulated: one to three training requests, of 30 intents, in one text."""
    pairs = labelled_inputs(folder, ["train", "later"])
    intents = set(rng.permutation(sorted({label for _, label in pairs}))[:30])
    pairs = [pair for pair in pairs if pair[1] in intents]
    chosen = [
        [pairs[at] for at in rng.choice(len(pairs), rng.choice([1, 2, 3], p=[0.5, 0.4, 0.1]))] for _ in range(900)
    ]
    texts, labels = [". ".join(text for text, _ in own) for own in chosen], [[y for _, y in own] for own in chosen]
    return Tagged.of(texts, labels, np.zeros(len(texts)))


@cache
def jobs_for_settings(data):
    """Training rows only, each with a third held out. Four jobs have one label for each input."""
    jobs, rng = {}, np.random.default_rng(0)
    for name in ("nlupp", "goemotions", "scenes"):
        job = read_tagged(data / name)
        jobs[name] = Tagged(job.names, job.rows[job.parts < (FOLDS_FOR_SETTINGS if name == "nlupp" else 1)], None)
    jobs |= {name: joined_requests(data / name, rng) for name in ("banking77", "hwu64")}
    for name in ("news", "issues", "birds50", "steel"):
        pool = read_job(data / name, held_out=True).pool
        jobs[name] = Tagged.of(pool.inputs, [[str(y)] for y in pool.y], 0, encoded=pool.encoded)
    splits = {name: np.split(rng.permutation(len(job.rows)), [len(job.rows) // 3]) for name, job in jobs.items()}
    return {name: (job, job.rows[splits[name][1]], job.rows[splits[name][0]]) for name, job in jobs.items()}


def baselines(train, test):
    """One logistic regression for each class, on the features and on TF-IDF. Each gets its best cut in hindsight."""
    matrices = [(train.X / np.linalg.norm(train.X, axis=1).mean(), test.X / np.linalg.norm(train.X, axis=1).mean())]
    if train.encoded.words is not None:
        words = TfidfVectorizer(sublinear_tf=True)
        matrices.append((words.fit_transform(train.inputs), words.transform(test.inputs)))
    scores = []
    for learned, asked in matrices:
        chances = np.zeros(test.y.shape)
        for at in np.flatnonzero(np.ptp(train.y, axis=0)):
            chances[:, at] = (
                LogisticRegression(C=30, max_iter=300).fit(learned, train.y[:, at]).predict_proba(asked)[:, 1]
            )
        scores.append(100 * max(micro_f1(test.y, chances > cut) for cut in np.arange(0.05, 0.7, 0.025)))
    return scores + [np.nan] * (2 - len(scores))


def figures(job, train, test, pool=None):
    model = job.model(train) if pool is None else job.from_names(pool)
    given, is_sure = model.predict(test.encoded), model.predict_proba(test.encoded) >= 0.9
    occurs = test.y.any(0)
    return [
        100 * micro_f1(test.y, given),
        *(baselines(train, test) if pool is None else [np.nan] * 2),
        100 * f1_score(test.y[:, occurs], given[:, occurs], average="macro"),
        is_sure.sum(),
        test.y[is_sure].sum(),
    ]


def stages(data):
    """Each stage's draws: the training rows, the test rows, and a pool if there are no labels."""
    job = read_tagged(data / "nlupp")
    yield "nlupp", "names and a pool", job, [(None, job.rows, job.rows)]
    ones, twos = ([job.parts // size == at for at in range(NLUPP_FOLDS // size)] for size in (1, 2))
    yield "nlupp", "1 fold", job, [(job.rows[own], job.rows[~own]) for own in ones]
    yield "nlupp", "2 folds", job, [(job.rows[own], job.rows[~own]) for own in twos]
    yield "nlupp", "18 folds", job, [(job.rows[~own], job.rows[own]) for own in twos]
    for name, counts in {"goemotions": [200], "scenes": [30, 100]}.items():
        job = read_tagged(data / name)
        train, test = job.rows[job.parts == 0], job.rows[job.parts == 1]
        yield name, "names and a pool", job, [(None, test, train)]
        for count in counts:
            orders = [np.random.default_rng(seed).permutation(len(train)) for seed in range(DRAWS)]
            yield name, f"{count} rows", job, [(train[order[:count]], test) for order in orders]
        yield name, f"all {len(train):,} rows", job, [(train, test)]


def withheld_scores(job, train, test):
    """Micro F1 of each quarter of the classes in turn: without their labels, by names and a pool, and by names."""
    others, counts = (job.from_names(train), job.model(train[:0])), []
    for quarter in np.array_split(np.random.default_rng(0).permutation(len(job.names)), 4):
        given = [model.predict(test.encoded)[:, quarter] for model in (job.model(train, quarter), *others)]
        counts.append([100 * micro_f1(test.y[:, quarter], own) for own in given])
    return np.array(counts)


def accuracy(bench):
    rows = [["Job", "Labels", "Micro F1", "Worst draw", "Logistic", "TF-IDF", "Macro F1", "Right when sure"]]
    for name, stage, job, draws in stages(bench.data):
        runs = np.array([figures(job, *draw) for draw in draws], float)
        (score, *others, sure, right), worst = runs.mean(0).tolist(), float(runs[:, 0].min())
        cells = [score, worst, *others, 100 * right / sure if sure else np.nan]
        rows.append([name, stage, *("" if np.isnan(cell) else cell for cell in cells)])
    yield "multi-label", rows

    rows = [["Job", "Labels withheld", "Names and a pool", "Names alone", "Least lead of a quarter"]]
    for name in ("nlupp", "goemotions", "scenes"):
        job = read_tagged(bench.data / name)
        is_test = job.parts >= (FOLDS_FOR_SETTINGS if name == "nlupp" else 1)
        scores = withheld_scores(job, job.rows[~is_test], job.rows[is_test])
        rows.append([name, *scores.mean(0).tolist(), float((scores[:, 0] - scores[:, 2]).min())])
    yield "multi-label-withheld", rows


def naming_weights(jobs):
    """One logistic regression over all the jobs, each of which counts as much, with names that no pool has moved."""
    tables, truths, weights = [], [], []
    for job, train, test in jobs.values():
        with patch.object(naming, "MOVED_SHARE", 0):
            heads = job.from_names(train).predictor_.heads
        terms = heads.terms(test.X / np.linalg.norm(test.X, axis=1, keepdims=True), test.encoded.words)
        share = np.mean(1 / naming.word_counts(job.names)) * np.ones(test.y.shape)
        of_words = [share * terms[WORDS], share * terms[LENGTH], share] if heads.words else [0 * share] * 3
        tables.append(np.column_stack([term.ravel() for term in (terms[NAME], *of_words)]))
        truths.append(test.y.ravel())
        weights.append(np.full(test.y.size, 1000 / test.y.sum()))
    fitted = LogisticRegression(C=100, max_iter=1000).fit(np.vstack(tables), np.hstack(truths), np.hstack(weights))
    names = ("NAME_WEIGHT", "WORD_WEIGHT", "LENGTH_WEIGHT", "WORD_BIAS", "NAME_BIAS")
    return dict(zip(names, [*fitted.coef_[0], *fitted.intercept_], strict=True))


def constants(bench):
    jobs = jobs_for_settings(bench.data)
    rows = [["Constant", "Value", "Fitted, or change with other values"]]
    rows += [[f"`{name}`", str(getattr(naming, name)), f"{value:.2f}"] for name, value in naming_weights(jobs).items()]
    predictors = [job.model(train[:200]).predictor_ for job, train, _ in jobs.values()]
    for name in ("with_words", "by_features"):
        own = [(getattr(each, name), each.seen) for each in predictors if getattr(each, name)]
        mean = np.mean([[*each.weights[:, seen].mean(1), each.bias[seen].mean()] for each, seen in own], axis=0)
        constant = f"EXPECTED_{name.upper()}"
        rows.append(
            [f"`{constant}`", str(getattr(validation, constant)), str(tuple(mean.astype(float).round(2).tolist()))]
        )

    def mean_score():
        models = ((job.model(train[:count]), test) for job, train, test in jobs.values() for count in (30, 200))
        return 100 * np.mean([model.score(test.encoded, test.y) for model, test in models])

    rows += changes_with_other_values(CONSTANTS, mean_score)
    yield "multi-label-constants", rows


def simulated(rows, classes=1000, size=384):
    """Features that are the sum of a few classes' vectors, and noise. The classes' shares follow Zipf's law."""
    rng, shares = np.random.default_rng(0), 1 / np.arange(10, classes + 10)
    vectors, labels = rng.normal(size=(classes, size)), rng.choice(classes, (rows, 3), p=shares / shares.sum())
    features = 3 * rng.standard_normal((rows, size), np.float32)
    for own in labels.T:
        features += vectors[own]
    return features, labels


def speed(bench):
    job = read_tagged(bench.data / "nlupp")
    texts = job.rows.inputs.tolist()
    with no_cache(), warnings.catch_warnings(action="ignore"):
        model = MultiLabelClassifier(job.names)
        steps = (lambda: embed(texts), lambda: model.fit(texts, job.rows.y), lambda: model.classify(texts))
        times = np.min([[best_seconds(step, 1) for step in steps] for _ in range(3)], 0)
    yield (
        "multi-label-speed",
        [["Texts", "Encode, s", "Train, with encoding, s", "Label, s"], [len(texts), *times.tolist()]],
    )

    rows, (features, labels) = [["Rows", "Train, s", "Peak memory, MB", "Micro F1"]], simulated(105_000)
    cells = np.array([";".join(map("c{}".format, own)) for own in labels])
    for count in (10_000, 30_000, 100_000):
        np.savez(bench.scratch / "train.npz", features=features[:count], labels=cells[:count])
        run = bench.command("train", "train.npz", "--multi-label", "-o", f"{count}.fg")
        score = load(bench.scratch / f"{count}.fg").score(features[-5000:], cells[-5000:])
        rows.append([f"{count:,}", run.seconds, round(run.megabytes), 100 * score])
    yield "multi-label-scale", rows
