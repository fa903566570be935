"""Knowing when to stop: learning "none of these", and keeping a promised precision."""

import csv
import warnings
from dataclasses import replace
from itertools import product

import numpy as np
from harness import best_seconds, changes_with_other_values
from jobs import Rows, read_job

from fieldguide import NONE, ZeroShotClassifier, embed
from fieldguide.base.arrays import unit_rows
from fieldguide.model.refresh import refreshed
from fieldguide.novelty import of_marks
from fieldguide.prediction.check import Check

CHATBOTS, TRAFFIC_DRAWS, LEARNED_ROWS = ("mattress", "gaming"), 10, 100
CHECKED_JOBS, CHECK_DRAWS = ("banking77", "hwu64", "news", "emotion", "grocery", "mattress"), 200
OTHER_VALUES = {
    "RIDGE": (0.15, 1.5),
    "PRODUCT_WEIGHT": (0.0, 0.7, 6.0),
    "AXES": (32, 192),
    "DEVIATION": (2.0, 8.0),
    "TRAFFIC_BONUS": (0.0, 2.5, 4.5),
    "HALF_BONUS_MARKS": (30, 120),
}
warnings.filterwarnings("ignore", ".*(cannot be read|has learned|appear again)")


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        texts, y = zip(*list(csv.reader(file))[1:], strict=True)
    return Rows(np.array(texts, object), np.array(y, object), embed(list(texts)))


def answers(model, rows):
    return np.array([label or NONE for label in model.classify(rows.encoded).label], object)


def traffic_scores(folder):
    """For each draw: accuracy before any traffic, without its marks and with them; on known rows; and of none.

    The last figure is the accuracy with marks on every second row, from the second on.
    """
    written, traffic, runs = read_rows(folder / "train.csv"), read_rows(folder / "test.csv"), []
    model = ZeroShotClassifier().fit(written.encoded, written.y)
    first = model.model_
    for seed in range(TRAFFIC_DRAWS):
        first_rows, other_rows = np.split(np.random.default_rng(seed).permutation(len(traffic)), [LEARNED_ROWS])
        learned, rest = traffic[first_rows], traffic[other_rows]
        model.model_ = first
        right = [answers(model, rest) == rest.y]
        for part in (learned[learned.y != NONE], learned):
            right.append(answers(model.partial_fit(part.encoded, part.y), rest) == rest.y)
        others = [right[-1][rest.y != NONE], rest.y == NONE, right[-1][other_rows % 2 == 1]]
        runs.append([each.mean() for each in (*right, *others)])
    return 100 * np.array(runs)


def none_of_these(bench):
    rows = [
        ["Chatbot", "Written examples", "And traffic of a class", "And its marks", "Worst draw", "Rows with a class"]
    ]
    rows[0] += ["Always none", "Untouched half"]
    for name in CHATBOTS:
        runs = traffic_scores(bench.data / name)
        means = runs.mean(0).tolist()
        rows.append([name, *means[:3], float(runs[:, 2].min()), *means[3:]])
    yield "none", rows


def simulated_traffic(rows, share, seed):
    """From training rows alone: examples, learned traffic and further traffic, where withheld classes are strangers.

    With an odd seed the examples are the most typical rows of their class, as written ones are.
    """
    rng, X = np.random.default_rng(seed), unit_rows(rows.X)
    classes = rng.permutation(np.unique(rows.y))
    written, known = [], []
    for label in (classes := classes[: min(25, int(0.6 * len(classes)))]):
        own = rng.permutation(np.flatnonzero(rows.y == label))
        if seed % 2:
            own = own[np.argsort(-X[own] @ (X[own].mean(0) + X[own[0]]))]
        count = min(len(own) // 2, 30)
        written, known = [*written, *own[:count]], [*known, *own[count:]]
    rows = replace(rows, y=np.where(np.isin(rows.y, classes), rows.y.astype(object), NONE))
    known, strangers = rng.permutation(known), rng.permutation(np.flatnonzero(rows.y == NONE))
    marks = min(int(share * LEARNED_ROWS), 2 * len(strangers) // 3)
    more = min(LEARNED_ROWS - marks, len(known) // 2)
    return rows[np.r_[written, known[:more], strangers[:marks]]], rows[known[more:]], rows[strangers[marks:]]


def constants(bench):
    """Each constant in turn is made smaller and larger. No test row takes part."""
    jobs = [read_job(bench.data / name).pool for name in ("banking77", "hwu64", "news", "grocery")]
    jobs += [read_rows(bench.data / name / "train.csv") for name in CHATBOTS]
    cases = []
    for rows, (seed, share) in product(jobs, enumerate((0.15, 0.15, 0.4, 0.4, 0.7, 0.7))):
        learned, known, strangers = simulated_traffic(rows, share, seed)
        cases.append((ZeroShotClassifier().fit(learned.encoded, learned.y), share, known[:300], strangers[:300]))

    def mean_accuracy():
        accuracies = []
        for model, share, *parts in cases:
            model.model_ = refreshed(model.model_, model.model_, "cpu")
            accuracies.append(np.dot([1 - share, share], [np.mean(answers(model, part) == part.y) for part in parts]))
        return 100 * np.mean(accuracies)

    rows = changes_with_other_values({of_marks: OTHER_VALUES}, mean_accuracy)
    yield "none-constants", [["Constant", "Value", "Change with other values"], *rows]


def whole_check(folder, held_out=False):
    """A model, its results on all the test rows, and those rows."""
    if folder.name in CHATBOTS:
        train, test = read_rows(folder / "train.csv"), read_rows(folder / "test.csv")
    else:
        train, test = (getattr(read_job(folder, held_out), part) for part in ("pool", "test"))
    model = ZeroShotClassifier().fit(train.encoded, train.y)
    return model, model.check(test.encoded, test.y).check_, test


def promise_figures(whole, size, precision):
    """Over draws of the check sample, on the other rows: missed, labelled, labelled in hindsight, interval holds."""
    runs = []
    for seed in range(CHECK_DRAWS):
        drawn, rest = np.split(np.random.default_rng(seed).permutation(len(whole)), [size])
        check = Check(*(values[drawn] for values in vars(whole).values()))
        rest = rest[whole.novelty[rest] <= 0.99]
        right = whole.is_label_right[rest][np.argsort(-whole.confidence[rest])]
        precisions = np.append(1, np.cumsum(right) / np.arange(1, len(rest) + 1))
        count, (low, high) = (whole.confidence[rest] >= check.threshold(precision)).sum(), check.interval
        best = np.flatnonzero(precisions >= precision)[-1]
        runs.append([precisions[count] < precision, count / len(rest), best / len(rest), low <= whole.accuracy <= high])
    return 100 * np.mean(runs, axis=0)


def promises(bench):
    rows = [
        ["Job", "Check rows", "Precision", "Missed", "Labelled", "Share of the best in hindsight", "Interval holds"]
    ]
    times = [["Job", "Update, ms", "Measuring 400 check rows, ms"]]
    for name in CHECKED_JOBS:
        model, whole, test = whole_check(bench.data / name)
        for size, precision in ((200, 0.9), (400, 0.9), (200, 0.95), (400, 0.95)):
            if size + 100 <= len(whole):
                missed, labelled, best, holds = promise_figures(whole, size, precision).tolist()
                rows.append([name, size, str(precision), missed, labelled, 100 * labelled / max(best, 1e-9), holds])
        checked, new = model.check(None).check(test[:400].encoded, test[:400].y).model_, test[-20:]

        def update(model=model, checked=checked, new=new):
            model.model_ = replace(checked, check=None)
            model.partial_fit(new.encoded, new.y)

        measuring = best_seconds(lambda model=model, checked=checked: model._measured(checked))
        times.append([name, round(1000 * best_seconds(update)), round(1000 * measuring)])
    yield "precision", rows
    yield "check-speed", times
