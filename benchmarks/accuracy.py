"""Accuracy and training time on the xlsa17 data sets. Each section yields pairs of a table's name and its rows."""

from dataclasses import replace
from itertools import product
from statistics import fmean
from unittest.mock import patch

import numpy as np
from harness import SETS, SIZES, changes_with_other_values
from sklearn.linear_model import LogisticRegression

from fieldguide import ZeroShotClassifier, evaluate
from fieldguide.base.arrays import rank_within, unit_rows
from fieldguide.evaluation.zsl import bench_zsl
from fieldguide.methods.gaussian.prior_weights import ZERO_SHOT
from fieldguide.methods.networks.strategies import STRATEGIES
from fieldguide.metrics import zero_shot_scores
from fieldguide.report.tables import figure
from fieldguide.validation import estimate


def tiny_run(bench, method):
    """Training on next to no data, which shows what the libraries alone take."""
    features = np.random.default_rng(0).normal(size=(200, 32))
    np.savez(bench.scratch / "tiny.npz", features=features, labels=np.arange(200) % 10)
    (bench.scratch / "tiny.csv").write_text("class,size\n" + "".join(f"{at},{at + 0.5}\n" for at in range(10)))
    return bench.command("train", "tiny.npz", "--classes", "tiny.csv", "--method", method, "-o", "tiny.fg")


def run_zsl(bench, name, method, seeds, *options):
    return bench.command(
        "bench", "zsl", *bench.arguments(name), "--method", method, "--seeds", seeds, *options, "--json"
    )


def zsl(bench):
    keys = ("zsl", "seen", "unseen", "harmonic", "ausuc", "hindsight_harmonic", "estimated_harmonic")
    rows = [["Data", "Method", "ZSL", "S", "U", "H", "AUSUC", "H, best offset", "Estimated H", "ECE"]]
    for name, method in product(SETS, ("gaussian", "classnorm", "carnet", "eszsl")):
        result = run_zsl(bench, name, method, 5).result
        cells = [figure(result[key], result["deviation"][key] if key == "harmonic" else None) for key in keys]
        rows.append([name, f"`{method}`", *cells, f"{result['calibration_error'] / 100:.3f}"])
    yield "zsl", rows


def training_times(bench, methods):
    rows = [["Data", "Method", "Fit, s", "Baseline, s", "Times faster", "Memory, times the features"]]
    libraries = {method: tiny_run(bench, method).megabytes for method in methods}
    for name, method in product(SETS | SIZES, methods):
        done = run_zsl(bench, name, method, 5 if name in SETS else 1)
        baseline = bench.baseline(name, "carnet" if method == "carnet" else "classnorm")
        seconds = done.result["fit_seconds"]
        memory = (done.megabytes - libraries[method]) / (bench.read(name).features.nbytes / 1e6)
        rows.append([name, f"`{method}`", f"{seconds:.2f}", baseline, round(baseline / seconds), memory])
    return rows


def training(bench):
    yield "training", [[row[0], *row[2:]] for row in training_times(bench, ["gaussian"])]


def network_training(bench):
    yield "network-training", training_times(bench, ["classnorm", "carnet"])


def notebooks(bench):
    """The seen factor is applied afterwards, so one training gives both figures."""
    from fieldguide.methods import make_method

    rows = [["Data", "Method", "ZSL", "H, no seen factor", "H, factor 0.95"]]
    for name in SETS:
        data = bench.read(name)
        for method in ("classnorm", "carnet"):
            settings = make_method(method, {"preset": "notebook", "calibrate": False, "seen_factor": 1.0})
            classifier = ZeroShotClassifier(data.classes, settings, class_prior="equal").fit(*data.samples(data.train))
            scores, seen = data.scores(classifier.predictor_, data.test), np.isin(data.names, classifier.seen_classes_)
            plain, scaled = (
                zero_shot_scores(scores * np.where(seen, factor, 1), data.targets[data.test], seen)
                for factor in (1, 0.95)
            )
            rows.append([name, f"`{method}`", 100 * plain.zsl, 100 * plain.harmonic, 100 * scaled.harmonic])
    yield "notebooks", rows


def resplit(data, rows, seen_count, unseen_count, seed):
    """A random split of these rows' classes, holding out a fifth of each seen class."""
    rng = np.random.default_rng(seed)
    classes = rng.permutation(np.unique(data.targets[rows]))[: seen_count + unseen_count]
    rows = rng.permutation(rows[np.isin(data.targets[rows], classes)])
    targets = np.argsort(classes)[np.searchsorted(np.sort(classes), data.targets[rows])]
    is_test = (targets >= seen_count) | (rank_within(targets) % 5 == 0)
    return replace(
        data, features=data.features[rows], targets=targets, descriptors=data.descriptors[classes],
        names=[data.names[at] for at in classes], train=np.flatnonzero(~is_test), test=np.flatnonzero(is_test),
    )  # fmt: skip


def splits(bench):
    rows = [["Data", "Seen + unseen classes", "`gaussian` H", "At the best offset", "Estimated", "ECE"]]
    rows[0].append("`classnorm` H")
    for name in SETS:
        data = bench.read(name)
        seen = len(np.unique(data.targets[data.train]))
        unseen = len(data.names) - seen
        for sizes in ((seen, unseen), (40, 10), (40, unseen), (20, 5), (20, unseen)):
            parts = [resplit(data, np.arange(len(data.targets)), *sizes, seed) for seed in range(10)]
            results = [bench_zsl(part) for part in parts]
            harmonic, best, expected, error = (
                fmean(result[key] for result in results)
                for key in ("harmonic", "hindsight_harmonic", "estimated_harmonic", "calibration_error")
            )
            network = fmean(bench_zsl(part, "classnorm")["harmonic"] for part in parts) if sizes[0] == seen else ""
            rows.append([name, f"{sizes[0]} + {sizes[1]}", harmonic, best, expected, f"{error / 100:.3f}", network])
    yield "splits", rows


def estimate_weight(bench):
    """On random splits of the training classes alone."""
    sizes = ((40, 10), (30, 30), (20, 60), (62, 20))
    sets = list(map(bench.read, SETS))
    cases = [[resplit(data, data.train, *size, seed) for seed in range(5)] for data in sets for size in sizes]

    def error():
        results = [list(map(bench_zsl, parts)) for parts in cases]
        gaps = [fmean(each["estimated_harmonic"] - each["harmonic"] for each in draws) for draws in results]
        return float(np.sqrt(np.mean(np.square(gaps))))

    rows = changes_with_other_values({estimate: {"SURPLUS_WEIGHT": (0.3, 0.5, 0.8, 1.0)}}, error)
    yield "estimate-weight", [["Constant", "Value", "Change with other values"], *rows]


def noise(bench):
    rows = [["H", "Right labels", "A fifth wrong", "The worst of 5 draws"]]
    for name in SETS:
        data, results = bench.read(name), []
        for seed in range(5):
            rng, targets = np.random.default_rng(seed), data.targets.copy()
            wrong = data.train[rng.random(len(data.train)) < 0.2]
            targets[wrong] = rng.choice(np.unique(targets[data.train]), len(wrong))
            results.append(bench_zsl(replace(data, targets=targets), seeds=[seed])["harmonic"])
        rows.append([name, bench_zsl(data, seeds=5)["harmonic"], fmean(results), min(results)])
    yield "noise", rows


def parts(bench):
    """Each variant pins some zero-shot weights. It is scored on held-out training classes, never on test rows."""

    def without(*words):
        return {name: (0, 0, 1e-5) for name in ZERO_SHOT if set(words) & set(name.split())}

    variants = {
        "The whole method": {},
        "Without the local kernel": without("local"),
        "Without the fine covariance": without("fine"),
        "Without the residual covariance": without("residual"),
        "Without the covariance between classes": without("between"),
        "Without directions and cosine": without("direction", "cosine"),
        "Without the hubness correction": without("hubness"),
        "Prior weights, not validated": {name: (*prior[:2], 1e-5) for name, prior in ZERO_SHOT.items()},
    }
    columns = []
    for name in SETS:
        data = bench.read(name)
        count = len(np.unique(data.targets[data.train]))
        tasks = [resplit(data, data.train, count - count // 5, count // 5, seed) for seed in range(5)]
        columns.append([])
        for pinned in variants.values():
            with patch.dict(ZERO_SHOT, pinned):
                columns[-1].append(fmean(bench_zsl(task)["harmonic"] for task in tasks))
    yield "parts", [["H", *SETS], *map(list, zip(variants, *columns, strict=True))]


def shots(bench):
    """The examples come from ten test rows of each unseen class, set aside so that all columns share a test set."""
    counts = (0, 1, 2, 5, 10)
    rows = [["Data", "Method", *(f"{count} examples" for count in counts)]]
    for name in SETS:
        data = bench.read(name)
        seen = np.isin(np.arange(len(data.names)), data.targets[data.train])
        results = {"`gaussian`": [], "logistic regression": [], "nearest mean": []}
        logistic = LogisticRegression(C=30, class_weight="balanced", tol=3e-4, warm_start=True)
        for seed in range(3):
            test = np.random.default_rng(seed).permutation(data.test)
            turns = np.where(seen[data.targets[test]], np.inf, rank_within(data.targets[test]))
            scored = test[turns >= max(counts)]
            for count in counts:
                train = np.concatenate([data.train, test[turns < count]])
                classifier = ZeroShotClassifier(data.classes, random_state=seed, class_prior="equal").fit(
                    *data.samples(train)
                )
                scores = [data.scores(classifier.predictor_, scored)]
                if count:
                    features = unit_rows(classifier.predictor_.transform(data.features))
                    X, y = features[train], data.targets[train]
                    means = np.stack([X[y == at].mean(0) for at in range(len(seen))])
                    logistic.fit(X, y)
                    scores += [
                        logistic.decision_function(features[scored]),
                        features[scored] @ means.T - (means**2).sum(1) / 2,
                    ]
                harmonics = [100 * zero_shot_scores(part, data.targets[scored], seen).harmonic for part in scores]
                for values, harmonic in zip(results.values(), [*harmonics, np.nan, np.nan], strict=False):
                    values.append(harmonic)
        for method, values in results.items():
            rows.append(
                [name, method, *("" if np.isnan(mean) else float(mean) for mean in np.reshape(values, (3, -1)).mean(0))]
            )
    yield "shots", rows


def stream_table(bench, runs):
    """Each run is a data set, what to call the method, and the command's options."""
    keys = ("msa", "mua", "mh", "mauc", "mja", "forgetting", "seconds")
    rows = [["CUB", "Method", "mSA", "mUA", "mH", "mAUC", "mJA", "Forgetting", "Seconds", "Share of baseline"]]
    baseline = bench.baseline("CUB, sentences", "carnet")
    for name, label, options in runs:
        result = bench.command("bench", "continual", *bench.arguments(name), *options, "--json").result
        rows.append(
            [name.partition(" ")[2], label, *(result[key] for key in keys), f"{result['seconds'] / baseline:.3f}"]
        )
    return rows


def strategies(bench):
    runs = [("CUB, sentences", f"`carnet`, {name}", ["--method", "carnet", "--strategy", name]) for name in STRATEGIES]
    yield "strategies", stream_table(bench, runs)


def continual(bench):
    options = ["--seeds", 3, "--chart", bench.docs / "continual.png"]
    yield (
        "continual",
        stream_table(bench, [(name, "`gaussian`", options) for name in ("CUB, attributes", "CUB, sentences")]),
    )

    rows = [["Data", "Order", "Batch", "Same predictions as one fit, %"]]
    for name in ("CUB, attributes", "Flowers"):
        data = bench.read(name)
        expected = (
            ZeroShotClassifier(data.classes, class_prior="equal")
            .fit(*data.samples(data.train))
            .predict(data.features[data.test])
        )
        orders = {
            "by class": data.train[np.argsort(data.targets[data.train])],
            "random": np.random.default_rng(0).permutation(data.train),
        }
        for (order, train), batch in zip(orders.items(), (230, 900), strict=True):
            classifier = ZeroShotClassifier(data.classes, class_prior="equal")
            for part in np.split(train, [3, *range(batch, len(train), batch)]):
                classifier.partial_fit(*data.samples(part))
            rows.append(
                [
                    name,
                    order,
                    f"3, then {batch}",
                    f"{100 * evaluate(classifier, data.features[data.test], expected).accuracy:.2f}",
                ]
            )
    yield "agreement", rows
