"""The default method beside four simple baselines, with the labels that people really have.

Every contender gets the same features and the same labels, in sixteen situations that are each drawn several times.
"""

import warnings
from dataclasses import dataclass, replace
from functools import cache
from statistics import fmean

import numpy as np
from harness import MINILM, SIGLIP, best_seconds
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, balanced_accuracy_score, f1_score

from fieldguide import ZeroShotClassifier, embed, read_dataset
from fieldguide.base.arrays import unit_rows
from fieldguide.metrics import expected_calibration_error

# One example of each class looks like a regression problem to scikit-learn.
warnings.filterwarnings("ignore", "The number of unique classes")
# Repeated texts get different labels when labels are drawn at random.
warnings.filterwarnings("ignore", ".*appear again")

ENCODERS = {"banking77": MINILM, "hwu64": MINILM, "birds50": SIGLIP, "grocery": SIGLIP}
DRAWS = 10
# Draws with more labels than this hardly differ, so there are only two.
LARGE = 2000
BASELINES = ("names alone", "nearest mean", "logistic regression", "logistic, names as examples")


@dataclass(frozen=True)
class Problem:
    """Labelled and test samples of some named classes. Labels are the names themselves."""

    encoder: str
    names: np.ndarray
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    by_macro_f1: bool = False

    def name_vectors(self):
        return np.stack([name_vector(name, self.encoder) for name in self.names.tolist()])

    def labelled(self, rows):
        return replace(self, X=self.X[rows], y=self.y[rows])

    def few(self, count, rng, names=None):
        """Only this many examples of each class, or of each of some."""
        names = np.sort(self.names) if names is None else names
        return self.labelled(np.hstack([rng.permutation(np.flatnonzero(self.y == name))[:count] for name in names]))

    def restricted(self, names):
        """Without the other classes."""
        tested = np.isin(self.y_test, names)
        return replace(
            self.labelled(np.isin(self.y, names)), names=names, X_test=self.X_test[tested], y_test=self.y_test[tested]
        )

    def renamed(self, new_names):
        rename = np.vectorize(dict(zip(self.names, new_names, strict=True)).get)
        return replace(
            self, names=np.array(list(dict.fromkeys(new_names))), y=rename(self.y), y_test=rename(self.y_test)
        )

    def score(self, predicted):
        if self.by_macro_f1:
            return 100 * f1_score(self.y_test, predicted, average="macro")
        return 100 * accuracy_score(self.y_test, predicted)


@cache
def name_vector(name, encoder):
    words = name.replace("_", " ")
    return unit_rows(embed([f"a photo of a {words}." if encoder == SIGLIP else words], encoder).items)[0]


def read_problem(folder, encoder):
    def part(*stems):
        sets = [
            read_dataset(path) for stem in stems for path in (folder / stem, folder / f"{stem}.csv") if path.exists()
        ]
        return unit_rows(np.vstack([embed(data, encoder).items for data in sets])), np.hstack(
            [data.labels for data in sets]
        )

    (X, y), test = part("train", "later"), part("test")
    return Problem(encoder, np.unique(y), X, y, *test).restricted(np.unique(y))


def any_classes(problem, rng, count):
    return rng.permutation(problem.names)[:count]


def lookalikes(problem, rng, count):
    """A random class and its nearest neighbours."""
    means = unit_rows(np.stack([problem.X[problem.y == name].mean(0) for name in problem.names]))
    nearest = np.argsort(-means @ means[rng.integers(len(means))])[:count]
    return problem.restricted(problem.names[rng.permutation(nearest)])


def coded(problem):
    return problem.renamed([f"Q{17 + 3 * at}" for at in range(len(problem.names))])


def some_lookalikes_labelled(problem, rng):
    alike = lookalikes(problem, rng, 12)
    return alike.few(5, rng, alike.names[:4])


def most_doubtful(problem, rng):
    """Of a pool of 3,000, the rows whose two nearest names are closest to a tie."""
    pool = problem.labelled(rng.permutation(len(problem.y))[:3000])
    similarities = np.sort(pool.X @ problem.name_vectors().T)
    return pool.labelled(np.argsort(similarities[:, -1] - similarities[:, -2])[:200])


def with_large_other(problem, rng):
    wanted = any_classes(problem, rng, 3)
    return replace(problem.renamed([name if name in wanted else "other" for name in problem.names]), by_macro_f1=True)


def with_wrong_labels(problem, rng):
    is_wrong = rng.random(len(problem.y)) < 0.2
    return replace(problem, y=np.where(is_wrong, rng.choice(problem.names, len(problem.y)), problem.y))


def with_near_copies(problem, rng):
    five = problem.few(5, rng)
    X = five.X.repeat(5, axis=0)
    X = unit_rows(X + 0.01 * X.std() * rng.normal(size=X.shape))
    return replace(five, X=X.astype(np.float32), y=five.y.repeat(5))


CURVE = {f"{n} of each class": lambda p, rng, n=n: p.few(n, rng) for n in (1, 2, 5, 10)} | {
    "all labels": lambda p, _: p
}
SITUATIONS = CURVE | {
    "2 each of 5 classes": lambda p, rng: p.few(2, rng, any_classes(p, rng, 5)),
    "10 each of a quarter of the classes": lambda p, rng: p.few(10, rng, any_classes(p, rng, len(p.names) // 4)),
    "5 each of 4 among 12 lookalikes": some_lookalikes_labelled,
    "200 at random": lambda p, rng: p.labelled(rng.permutation(len(p.y))[:200]),
    "the 200 most doubtful": most_doubtful,
    "two lookalikes, 10 each": lambda p, rng: lookalikes(p, rng, 2).few(10, rng),
    "two coded classes, all labels": lambda p, rng: coded(lookalikes(p, rng, 2)),
    "8 coded classes, 1 each": lambda p, rng: coded(p.restricted(any_classes(p, rng, 8))).few(1, rng),
    "3 classes and a large `other`": with_large_other,
    "all labels, a fifth wrong": with_wrong_labels,
    "5 of each, in 5 near copies": with_near_copies,
}


def logistic_regression():
    return LogisticRegression(C=100, max_iter=300)


def contest(problem):
    """Each contender's score, and how far the estimate lay from the test where every class has examples."""
    names, vectors, X, y, X_test = problem.names, problem.name_vectors(), problem.X, problem.y, problem.X_test
    means = unit_rows(vectors + np.stack([X[y == name].sum(0) for name in names]))
    classifier = ZeroShotClassifier(names.tolist(), encoder=problem.encoder).fit(X, y)
    predictions = [
        names[(X_test @ vectors.T).argmax(1)],
        names[(X_test @ means.T).argmax(1)],
        logistic_regression().fit(X, y).predict(X_test),
        logistic_regression().fit(np.vstack([X, vectors]), np.hstack([y, names])).predict(X_test),
        classifier.predict(X_test),
    ]
    scores = dict(zip([*BASELINES, "fieldguide"], map(problem.score, predictions), strict=True))
    scores["estimate gap"] = np.nan
    if classifier.estimate_ is not None and classifier.predictor_.seen.all():
        scores["estimate gap"] = 100 * (
            classifier.estimate_.seen - balanced_accuracy_score(problem.y_test, predictions[-1])
        )
    return scores


def measure(problem, situation):
    runs = []
    for seed in range(DRAWS):
        drawn = situation(problem, np.random.default_rng(seed))
        runs.append(contest(drawn))
        if drawn is problem or (len(drawn.y) > LARGE and len(runs) == 2):
            break
    means = {key: fmean(run[key] for run in runs) for key in runs[0]}
    return means | {
        "lead": means["fieldguide"] - max(means[key] for key in BASELINES),
        "worst": min(run["fieldguide"] - run["names alone"] for run in runs),
    }


def label_curve(bench):
    problems = {name: read_problem(bench.data / name, encoder) for name, encoder in ENCODERS.items()}
    results = {
        name: {key: measure(problem, draw) for key, draw in SITUATIONS.items()} for name, problem in problems.items()
    }
    rows = [["Score (lead over the best baseline)", *results]]
    for key in SITUATIONS:
        rows.append([key, *(f"{r[key]['fieldguide']:.1f} ({r[key]['lead']:+.1f})" for r in results.values())])

    def summary(title, keys, figure, over):
        return [f"**{title}**", *(f"**{over([r[key][figure] for key in keys]):+.1f}**" for r in results.values())]

    many_classes = [key for key in SITUATIONS if not key.startswith("two")]
    right_labels = [key for key in SITUATIONS if "wrong" not in key]
    rows += [
        summary("mean lead", SITUATIONS, "lead", fmean),
        summary("worst single draw against names alone, two classes apart", many_classes, "worst", min),
        summary(
            "largest error of the estimate", right_labels, "estimate gap", lambda gaps: gaps[np.nanargmax(np.abs(gaps))]
        ),
    ]
    yield "label-curve", rows
    draw_chart(problems, results, bench.docs / "label-curve.png")


def draw_chart(problems, results, path):
    figure = Figure(figsize=(10, 3.1), layout="constrained")
    colours = dict(
        zip([*BASELINES, "fieldguide"], ["#999999", "#4daf8c", "#d9a40d", "#d9730d", "#1f6fb2"], strict=True)
    )
    for axes, (name, result) in zip(figure.subplots(1, len(results)), results.items(), strict=True):
        from_names = without_labels(problems[name])[0]
        for contender, colour in colours.items():
            start = {"fieldguide": from_names, "logistic regression": np.nan}.get(
                contender, result["all labels"]["names alone"]
            )
            scores = [start, *(result[key][contender] for key in CURVE)]
            axes.plot(
                ["0", "1", "2", "5", "10", "all"],
                scores,
                color=colour,
                label=contender,
                lw=2.4 if contender == "fieldguide" else 1.1,
            )
        axes.set(title=name, xlabel="examples of each class")
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("accuracy, %")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    figure.savefig(path, dpi=110)


def without_labels(problem):
    """Accuracy and mean confidence in percent, and the calibration error."""
    predictions = ZeroShotClassifier(problem.names.tolist(), encoder=problem.encoder).fit([]).classify(problem.X_test)
    correct = predictions.guess == problem.y_test
    error = expected_calibration_error(predictions.confidence, correct)
    return 100 * float(correct.mean()), 100 * float(predictions.confidence.mean()), f"{error:.3f}"


def names_alone(bench):
    rows = [["Data", "Encoder", "Accuracy", "Mean confidence", "ECE"]]
    for name, encoder in [*ENCODERS.items(), ("banking77", "intfloat/e5-small-v2")]:
        rows.append([name, encoder.rpartition("/")[2], *without_labels(read_problem(bench.data / name, encoder))])
    yield "names-alone", rows


def against_logistic(bench):
    rows = [["Data", "Samples", "`fit`, s", "scikit-learn's logistic regression, s", "Share"]]
    for name in ("banking77", "hwu64"):
        problem = read_problem(bench.data / name, MINILM)
        classifier = ZeroShotClassifier(problem.names.tolist(), encoder=MINILM)
        ours, theirs = (
            best_seconds(lambda model=model, p=problem: model.fit(p.X, p.y))
            for model in (classifier, logistic_regression())
        )
        rows.append([name, len(problem.y), f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}"])
    yield "against-logistic", rows
