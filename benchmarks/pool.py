"""Learning from a pool: adapting, novelty, what to label, and wrong labels. A pool is training rows without labels."""

import time
import tracemalloc
import warnings
from functools import cache
from statistics import fmean

import numpy as np
from harness import DINO, MINILM, SETS, best_seconds, empty_cache
from label_curve import ENCODERS, logistic_regression, read_problem
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict

from fieldguide import ZeroShotClassifier, embed, read_dataset
from fieldguide.base.arrays import unit_rows
from fieldguide.evaluation.zsl import bench_zsl
from fieldguide.metrics import expected_calibration_error

warnings.filterwarnings("ignore", ".*are unfamiliar")
warnings.filterwarnings("ignore", "The least populated class")

POOL, DRAWS = 3000, 5
STRANGERS = {"banking77": "hwu64", "hwu64": "banking77", "birds50": "grocery", "grocery": "birds50"}


@cache
def problems(bench):
    return {name: read_problem(bench.data / name, encoder) for name, encoder in ENCODERS.items()}


def model_of(problem, rows=()):
    rows = np.asarray(rows, int)
    return ZeroShotClassifier(problem.names.tolist(), encoder=problem.encoder).fit(problem.X[rows], problem.y[rows])


def any_rows(problem, rng, count=POOL):
    return rng.permutation(len(problem.y))[:count]


def in_shares(labels, names, shares, rng):
    """As many rows as there are with the classes in these shares."""
    most = np.median(np.unique(labels, return_counts=True)[1]) / shares.max()
    counts = np.round(shares * min(most, POOL / shares.sum())).astype(int)
    return np.hstack([rng.permutation(np.flatnonzero(labels == n))[:c] for n, c in zip(names, counts, strict=True)])


def adaptation_gain(problem, strangers, situation, rng):
    """The gain on test rows weighted like the pool, that on all of them, and the calibration error afterwards."""
    ranks, labelled = 1 + rng.permutation(len(problem.names)), []
    shares = {"1 / rank": 1 / ranks, "fifth": 1.0 * (ranks <= len(ranks) // 5)}.get(situation, np.ones(len(ranks)))
    rows = any_rows(problem, rng, 200 if situation == "small" else POOL)
    if np.ptp(shares):
        rows = in_shares(problem.y, problem.names, shares, rng)
    pool = problem.X[rows]
    if situation == "strangers":
        pool = np.vstack([pool[:2000], rng.permutation(strangers)[: min(len(pool), 2000) // 2]])
    if situation in ("200 labels", "half labelled"):
        labelled = rows[: 200 if situation == "200 labels" else len(rows) // 2]
    model = model_of(problem, labelled)
    before = model.predict(problem.X_test) == problem.y_test
    predictions = model.adapt(pool).classify(problem.X_test)
    after, weights = predictions.guess == problem.y_test, shares[np.searchsorted(problem.names, problem.y_test)]
    gains = 100 * (after.astype(float) - before)
    return np.average(gains, weights=weights), gains.mean(), expected_calibration_error(predictions.confidence, after)


def adapt(bench):
    situations = {
        "even": "Names alone",
        "small": "a pool of 200",
        "strangers": "a third of the pool from the other data set",
        "1 / rank": "shares falling as 1 / rank",
        "fifth": "a fifth of the classes",
        "200 labels": "200 labels",
        "half labelled": "Half of the pool labelled",
    }
    rows, all_problems = [["Gain (worst draw)", *ENCODERS]], problems(bench)
    for situation, title in situations.items():
        runs = [
            np.array(
                [
                    adaptation_gain(problem, all_problems[STRANGERS[name]].X, situation, np.random.default_rng(seed))
                    for seed in range(DRAWS)
                ]
            )
            for name, problem in all_problems.items()
        ]
        rows.append([title, *(f"{run[:, 0].mean():+.1f} ({run[:, 0].min():+.1f})" for run in runs)])
        if situation in ("1 / rank", "fifth"):
            rows.append(
                ["tested on all classes alike", *(f"{r[:, 1].mean():+.1f} ({r[:, 1].min():+.1f})" for r in runs)]
            )
        if situation in ("even", "200 labels"):
            rows.append(["calibration error", *(f"{run[:, 2].mean():.3f}" for run in runs)])
    yield "adapt", rows


def transductive(bench):
    rows = [["Data", "H", "S, transductive", "U, transductive", "H, transductive", "ECE, transductive"]]
    for name in SETS:
        result = bench_zsl(bench.read(name), seeds=3, transductive=True)
        adapted = result["transductive"]
        figures = (result["harmonic"], adapted["seen"], adapted["unseen"], adapted["harmonic"])
        rows.append([name, *figures, f"{adapted['calibration_error'] / 100:.3f}"])
    yield "transductive", rows


def novelty_row(model, known, labels, strangers):
    own, other = model.novelty(known), model.novelty(strangers)
    is_stranger, unseen = np.arange(len(own) + len(other)) >= len(own), ~np.isin(labels, model.seen_classes_)
    doubt = 1 - np.hstack([model.predict_proba(X).max(1) for X in (known, strangers)])
    areas = [100 * roc_auc_score(is_stranger, score) for score in (doubt, np.hstack([own, other]))]
    away = [100 * np.mean(own[side] > 0.99) if side.any() else "" for side in (~unseen, unseen)]
    return [*areas, 100 * np.mean(other > 0.99), *away]


def novelty(bench):
    all_problems, birds = problems(bench), bench.data / "birds50"
    off_topic = embed(read_dataset(bench.data / "banking77" / "off_topic.csv", labelled=False), MINILM).items
    rows = [
        [
            "Data, strangers",
            "Labels",
            "AUROC of confidence",
            "AUROC",
            "Caught",
            "Seen turned away",
            "Unseen turned away",
        ]
    ]
    for name, problem in all_problems.items():
        strangers = off_topic if name == "banking77" else all_problems[STRANGERS[name]].X_test
        title = f"{name}, {'off-topic questions' if name == 'banking77' else STRANGERS[name]}"
        rng = np.random.default_rng(0)
        for labels, labelled in {
            "all": np.arange(len(problem.y)),
            "of 3 classes in 4": np.flatnonzero(
                np.isin(problem.y, rng.permutation(problem.names)[len(problem.names) // 4 :])
            ),
            "200": any_rows(problem, rng, 200),
            "none, with a pool": [],
        }.items():
            model = model_of(problem, labelled).adapt(None if len(labelled) else problem.X[any_rows(problem, rng)])
            rows.append([title, labels, *novelty_row(model, problem.X_test, problem.y_test, strangers)])
    model = ZeroShotClassifier(birds / "attributes.csv", encoder=DINO).fit(read_dataset(birds / "train"))
    test, strangers = read_dataset(birds / "test"), read_dataset(bench.data / "grocery" / "test")
    rows.append(
        [
            "birds50 by attributes, DINOv2, grocery",
            "of 4 classes in 5",
            *novelty_row(model, test, test.labels, strangers),
        ]
    )
    yield "novelty", rows


def labelling_runs(problem, rng):
    pool, step = problem.labelled(any_rows(problem, rng)), 50 if problem.encoder == MINILM else 25
    suggested, least_sure = model_of(pool).adapt(pool.X), model_of(pool)
    asked = np.zeros(len(pool.y), bool)
    for _ in range(4):
        rows = suggested.suggest(pool.X, step)
        suggested.partial_fit(pool.X[rows], pool.y[rows])
        rows = np.argsort(least_sure.predict_proba(pool.X).max(1) + asked)[:step]
        least_sure.partial_fit(pool.X[rows], pool.y[rows])
        asked[rows] = True
    at_random = [model_of(pool, np.arange(4 * step * times)) for times in (1, 2, 3, 4)]
    return [problem.score(model.predict(problem.X_test)) for model in (*at_random, least_sure, suggested)]


def suggest(bench):
    rows = [
        [
            "Data",
            "At random",
            "2 times as many",
            "3 times",
            "4 times",
            "Least confident",
            "`suggest` and `adapt`",
            "Its worst draw",
        ]
    ]
    for name, problem in problems(bench).items():
        runs = np.array([labelling_runs(problem, np.random.default_rng(seed)) for seed in range(DRAWS)])
        rows.append([name, *runs.mean(0).tolist(), runs[:, -1].min()])
    yield "suggest", rows


def audit_run(problem, rng, most):
    """Of as many top rows as there are planted mistakes, the share that are: by logistic regression, and by `audit`."""
    problem = problem.labelled(any_rows(problem, rng, most))
    names, truth = np.unique(problem.y, return_inverse=True)
    means = unit_rows(np.stack([problem.X[truth == at].mean(0) for at in range(len(names))]))
    lookalikes = np.argsort(-means @ means.T)[:, 1]
    planted, given = rng.permutation(len(truth))[: len(truth) // 20], truth.copy()
    alike, at_random = np.array_split(planted, 2)
    given[alike] = lookalikes[truth[alike]]
    given[at_random] = (truth[at_random] + rng.integers(1, len(names), len(at_random))) % len(names)

    own = cross_val_predict(logistic_regression(), problem.X, given, method="predict_proba")[
        np.arange(len(given)), given
    ]
    result = model_of(problem).audit(problem.X, names[given])
    found = np.isin(result.rows[: len(planted)], planted)
    mended = result.suggested[: len(planted)][found] == problem.y[result.rows[: len(planted)][found]]
    return (
        100 * np.isin(np.argsort(own)[: len(planted)], planted).mean(),
        100 * found.sum() / len(planted),
        100 * mended.mean(),
    )


def audit(bench):
    rows = [["Data", "Rows", "Logistic regression", "`audit`", "Its worst draw", "Suggests the true label"]]
    for name, problem in problems(bench).items():
        for most in sorted({min(POOL, len(problem.y)), len(problem.y)}):
            draws = DRAWS if most <= POOL else 2
            theirs, ours, mended = zip(
                *(audit_run(problem, np.random.default_rng(s), most) for s in range(draws)), strict=True
            )
            rows.append([name, most, fmean(theirs), fmean(ours), min(ours), fmean(mended)])
    yield "audit", rows


def speed(bench):
    problem = problems(bench)["banking77"]
    texts = np.random.default_rng(0).permutation(read_dataset(bench.data / "banking77" / "train.csv").inputs.items)
    with empty_cache():
        embed(texts[-2:].tolist(), MINILM)  # loading the weights is not timed
        encoding = best_seconds(lambda: embed(texts[:POOL].tolist(), MINILM), repeats=1)

    rng, columns = np.random.default_rng(0), []
    for size in (POOL, 100_000, 1_000_000):
        rows = any_rows(problem, rng) if size == POOL else rng.integers(len(problem.y), size=size)
        X = np.lib.format.open_memmap(bench.scratch / f"{size}.npy", "w+", np.float32, (size, problem.X.shape[1]))
        for part in np.array_split(np.arange(size), 1 + size // 10_000):
            X[part] = problem.X[rows[part]] + (size > POOL) * 0.02 * rng.standard_normal(X[part].shape, np.float32)
        model, y = model_of(problem, any_rows(problem, rng, 200)), problem.y[rows]
        calls = {
            "`novelty`": (model.novelty, X),
            "`suggest` of 50": (model.suggest, X, 50),
            "`audit`": (model.audit, X, y),
            "`adapt`": (model.adapt, X),
        }
        columns.append([timed(*call) for call in calls.values()])
    header = [["Rows", "3,000", "100,000", "1,000,000"], ["encoding them", f"{encoding:.2f} s", "", ""]]
    yield "pool-speed", header + [list(row) for row in zip(calls, *columns, strict=True)]


def timed(function, *arguments):
    """Seconds, and the peak allocations of a second run."""
    started = time.perf_counter()
    function(*arguments)
    seconds = time.perf_counter() - started
    tracemalloc.start()
    function(*arguments)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return f"{seconds:.2f} s, {peak / 1e6:.0f} MB"
