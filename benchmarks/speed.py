"""Time and memory of the Python calls and the commands, at one size and at ten times it. Features are simulated."""

import csv
import itertools
import os
import tracemalloc
from unittest.mock import patch

import numpy as np
from harness import best_seconds, empty_cache
from PIL import Image

import fieldguide
from fieldguide import ZeroShotClassifier

SIZE, ATTRIBUTES = 768, 100


def simulated(path, samples, classes):
    """A memory-mapped feature file, its labels, and descriptors for those classes and 10 more."""
    rng = np.random.default_rng(0)
    descriptors = rng.normal(size=(classes + 10, ATTRIBUTES))
    means = 0.02 * descriptors @ rng.normal(size=(ATTRIBUTES, SIZE)) + 0.1 * rng.normal(size=(classes + 10, SIZE))
    labels, means = rng.permutation(samples) % classes, means.astype(np.float32)
    features = np.lib.format.open_memmap(path, "w+", np.float32, (samples, SIZE))
    for rows in np.array_split(np.arange(samples), 1 + samples // 20_000):
        features[rows] = means[labels[rows]] + rng.standard_normal((len(rows), SIZE), np.float32)
    features.flush()
    return np.load(path, mmap_mode="r"), labels, descriptors


def write_sheet(path, descriptors, first_class=0):
    with path.open("w", newline="") as file:
        rows = ([row, *values] for row, values in enumerate(descriptors.round(3).tolist(), first_class))
        csv.writer(file).writerows([["class", *(f"a{at}" for at in range(descriptors.shape[1]))], *rows])


def python_calls(bench, samples, classes):
    X, y, descriptors = simulated(bench.scratch / "features.npy", samples, classes)
    classifier, path = ZeroShotClassifier(dict(enumerate(descriptors[:classes]))), bench.scratch / "model.fg"
    tracemalloc.start()
    fit = best_seconds(lambda: classifier.fit(X, y), 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    new, batch, weight = (
        itertools.count(classes),
        np.array(X[: 20_000_000 // classes]),
        classifier.predictor_.head.weight,
    )
    product, one = best_seconds(lambda: batch @ weight), best_seconds(lambda: batch[:1] @ weight, 300)
    figures = {
        "`fit` from a memory-mapped file, s": fit,
        "its peak allocations, MB": round(peak / 1e6),
        "`predict`, times the bare product": f"{best_seconds(lambda: classifier.predict(batch)) / product:.2f}",
        "`predict` of one vector beyond its product, microseconds": round(
            1e6 * (best_seconds(lambda: classifier.predict(batch[:1]), 300) - one)
        ),
        "`add_classes` of one, ms": 1e3
        * best_seconds(lambda: classifier.add_classes({(at := next(new)): descriptors[at]})),
        "`explain` of one, ms": round(1e3 * best_seconds(lambda: classifier.explain(batch[:1]), 1)),
        "`save`, s": f"{best_seconds(lambda: classifier.save(path), 1):.2f}",
        "`load`, s": f"{best_seconds(lambda: fieldguide.load(path), 1):.2f}",
        "`Predictor.load`, s": f"{best_seconds(lambda: fieldguide.Predictor.load(path), 1):.3f}",
        "model file, MB": round(path.stat().st_size / 1e6),
    }
    for name in ("forget", "partial_fit"):
        seconds = (
            "" if classes > 1000 else best_seconds(lambda name=name: getattr(classifier, name)(X[:100], y[:100]), 1)
        )
        figures[f"`{name}` of 100, s"] = seconds
    rows = batch[:2000] + 0.01  # unlike the samples, so that they count as new

    def classifying():
        return round(1e6 * best_seconds(lambda: classifier.classify(rows)) / len(rows))

    figures["`check` of 400, ms"] = round(1e3 * best_seconds(lambda: classifier.check(rows[:400], y[:400]), 1))
    figures["`classify`, microseconds a row"] = classifying()
    marks = np.random.default_rng(1).standard_normal((200, SIZE), np.float32) + 0.1
    learning = best_seconds(lambda: classifier.partial_fit(marks, [fieldguide.NONE] * len(marks)), 1)
    return figures | {"`partial_fit` of 200 `(none)`, s": learning, "`classify` after that": classifying()}


def scale(bench):
    sizes = [(100_000, 100), (100_000, 1000), (1_000_000, 1000), (1_000_000, 10_000)]
    columns = [python_calls(bench, *size) for size in sizes]
    header = ["Samples, classes", *(f"{samples:,}, {classes:,}" for samples, classes in sizes)]
    yield "scale", [header, *([name, *(column[name] for column in columns)] for name in columns[0])]


def feature_commands(bench, samples, classes):
    X, y, descriptors = simulated(bench.scratch / "features.npy", samples, classes)
    cut = samples * 9 // 10
    np.savez(bench.scratch / "train.npz", features=X[:cut], labels=y[:cut])
    np.savez(bench.scratch / "test.npz", features=X[cut:], labels=y[cut:])
    np.savez(bench.scratch / "check.npz", features=X[cut:][:400] + 0.01, labels=y[cut:][:400])
    strangers = np.random.default_rng(1).standard_normal((200, SIZE), np.float32) + 0.1
    np.savez(bench.scratch / "none.npz", features=strangers, labels=[fieldguide.NONE] * 200)
    write_sheet(bench.scratch / "classes.csv", descriptors[:classes])
    write_sheet(bench.scratch / "more.csv", descriptors[classes:], classes)
    lines = [
        "train train.npz --classes classes.csv -o m.fg --force",
        "predict m.fg test.npz -o out.csv",
        "evaluate m.fg test.npz",
        "evaluate m.fg test.npz --report out.html",
        "learn m.fg test.npz",
        "forget m.fg test.npz",
        "add m.fg --classes more.csv",
        "remove m.fg 0",
        "info m.fg",
        "export m.fg -o out.onnx",
        "suggest m.fg test.npz --random -n 400 -o check.csv --force",
        "check m.fg check.npz",
        "learn m.fg none.npz",
        "predict m.fg test.npz --precision 0.9 -o out.csv",
    ]
    return {line: bench.command(*line.split()) for line in lines}


def image_commands(bench, count):
    rng, folder = np.random.default_rng(count), bench.scratch / str(count)
    for at in range(count):
        (folder / str(at % 50)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 200, (32, 32, 3), np.uint8) + np.uint8(at % 50)).save(
            folder / str(at % 50) / f"{at}.bmp"
        )
    (bench.scratch / "shades.csv").write_text("class,shade\n" + "".join(f"{at},{at + 0.5}\n" for at in range(50)))
    train = f"train {count} --classes shades.csv --encoder pixels -o images.fg"
    lines = {
        "train FOLDER --encoder pixels": train,
        "the same again, from the cache": train,
        "embed FOLDER, from the cache": f"embed {count} --encoder pixels -o out.npz",
    }
    return {name: bench.command(*line.split()) for name, line in lines.items()}


def table(header, columns):
    return [
        header,
        *(
            [name, *(f"{column[name].seconds:.2f} s, {column[name].megabytes:.0f} MB" for column in columns)]
            for name in columns[0]
        ),
    ]


def commands(bench):
    sizes = [(10_000, 100), (100_000, 100), (100_000, 1000)]
    header = ["Samples (a tenth in `test.npz`), classes", *(f"{samples:,}, {classes:,}" for samples, classes in sizes)]
    yield "commands", table(header, [feature_commands(bench, *size) for size in sizes])

    with empty_cache():
        yield (
            "images",
            table(["Images", "10,000", "100,000"], [image_commands(bench, count) for count in (10_000, 100_000)]),
        )


def cold(bench):
    birds, banking = bench.data / "birds50", bench.data / "banking77"
    bench.command("train", birds / "train", "--classes", birds / "attributes.csv", "-o", "birds.fg")
    bench.command("train", banking / "train.csv", "--classes", banking / "classes.csv", "-o", "intents.fg")
    lines = {
        "`--help`": ["--help"],
        "`demo`": ["demo", "demo"],
        "`predict` of one photo, dinov2-small": ["predict", "birds.fg", min((birds / "test").rglob("*.jpg"))],
        "`predict` of one sentence, MiniLM": ["predict", "intents.fg", "--text", "my card never came"],
        "`learn` of 50 rows: 100 classes, 384 features": ["learn", "rows.fg", "new.npz", "-o", "more.fg", "--force"],
    }
    X, y, descriptors = simulated(bench.scratch / "features.npy", 2050, 100)
    ZeroShotClassifier(dict(enumerate(descriptors))).fit(X[50:, :384], y[50:]).save(bench.scratch / "rows.fg")
    np.savez(bench.scratch / "new.npz", features=X[:50, :384], labels=y[:50])

    def quickest(words):
        runs = []
        for _ in range(3):
            with empty_cache():
                runs.append(bench.command(*words))
        return min(runs, key=lambda run: run.seconds)

    runs = {name: quickest(words) for name, words in lines.items()}
    for name in [name for name in lines if "predict" in name]:
        with empty_cache(), patch.dict(os.environ, HF_ASSETS_CACHE=str(bench.scratch / "assets")):
            runs[f"{name}, with nothing converted"] = bench.command(*lines[name])
    yield "cold", table(["From a cold start, with an empty cache", ""], [runs])


def million(bench):
    """The texts are a thousand of banking77's, repeated, so that they come from the cache."""
    banking = bench.data / "banking77"
    bench.command("train", banking / "train.csv", "--classes", banking / "classes.csv", "-o", "intents.fg")
    texts = [" ".join(text.split()) for text in fieldguide.read_dataset(banking / "train.csv").inputs.items[:1000]]
    (bench.scratch / "texts.txt").write_text("\n".join(texts * 1000), encoding="utf-8")
    X, y, descriptors = simulated(bench.scratch / "features.npy", 10_000, 100)
    ZeroShotClassifier(dict(enumerate(descriptors))).fit(X[:, :32], y).save(bench.scratch / "rows.fg")
    np.save(bench.scratch / "rows.npy", np.tile(X[:, :32], (100, 1)))
    lines = ["predict rows.fg rows.npy --top-k 5 -o out.csv", "predict intents.fg texts.txt -o out.csv"]
    yield (
        "million",
        table(
            ["A million rows of 32 features, or cached texts", ""],
            [{line: bench.command(*line.split()) for line in lines}],
        ),
    )
