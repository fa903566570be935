"""Knowing when to stop: learning "none of these", and keeping a promised precision."""

import csv
import warnings
from dataclasses import replace

import numpy as np
from harness import best_seconds
from jobs import Rows, read_job

from fieldguide import NONE, ZeroShotClassifier, embed
from fieldguide.prediction.check import Check

CHATBOTS, TRAFFIC_DRAWS, LEARNED_ROWS = ("mattress", "gaming"), 10, 100
CHECKED_JOBS, CHECK_DRAWS = ("banking77", "hwu64", "news", "emotion", "grocery", "mattress"), 200
warnings.filterwarnings("ignore", ".*(cannot be read|has learned|appear again)")


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        texts, y = zip(*list(csv.reader(file))[1:], strict=True)
    return Rows(np.array(texts, object), np.array(y, object), embed(list(texts)))


def answers(model, rows):
    return np.array([label or NONE for label in model.classify(rows.encoded).label], object)


def traffic_scores(folder, step=1):
    """For each draw: accuracy before any traffic, without its marks and with them; on known rows; and of none."""
    written, traffic, runs = read_rows(folder / "train.csv"), read_rows(folder / "test.csv")[::step], []
    model = ZeroShotClassifier().fit(written.encoded, written.y)
    first = model.model_
    for seed in range(TRAFFIC_DRAWS):
        learned, rest = (
            traffic[rows] for rows in np.split(np.random.default_rng(seed).permutation(len(traffic)), [LEARNED_ROWS])
        )
        model.model_ = first
        right = [answers(model, rest) == rest.y]
        for part in (learned[learned.y != NONE], learned):
            right.append(answers(model.partial_fit(part.encoded, part.y), rest) == rest.y)
        runs.append([*np.mean(right, axis=1), right[-1][rest.y != NONE].mean(), np.mean(rest.y == NONE)])
    return 100 * np.array(runs)


def none_of_these(bench):
    rows = [
        ["Chatbot", "Written examples", "And traffic of a class", "And its marks", "Worst draw", "Rows with a class"]
    ]
    rows[0].append("Always none")
    for name in CHATBOTS:
        runs = traffic_scores(bench.data / name)
        means = runs.mean(0).tolist()
        rows.append([name, *means[:3], float(runs[:, 2].min()), *means[3:]])
    yield "none", rows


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
