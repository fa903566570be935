"""Simulated data in which class means follow from descriptors."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy.io import savemat

from fieldguide import CARNet, ClassNormalization, MultiLabelClassifier, ZeroShotClassifier, evaluate
from fieldguide.base.arrays import unit_rows
from fieldguide.data.encoder_spec import EncoderSpec, TextPreprocessing
from fieldguide.data.inputs import Inputs
from fieldguide.encoders.text.encoder import PROBES
from fieldguide.head import Head
from fieldguide.methods import Method

SMALL = {"hidden_size": 64, "steps": 60, "update_steps": 30, "learning_rate": 5e-3}
METHODS = {
    "gaussian": "gaussian",
    "eszsl": "eszsl",
    "classnorm": ClassNormalization(**SMALL),
    "carnet": CARNet(gate_size=16, **SMALL),
}


class LeastSquares(Method):
    """A researcher's own method."""

    def train(self, training_set):
        matrix = np.linalg.lstsq(
            training_set.descriptors.vectors[training_set.samples.targets], training_set.samples.features()
        )[0]

        class HeadGenerator:
            def head(self, descriptors):
                means = descriptors.vectors @ matrix
                return Head(means.T, -(means**2).sum(1) / 2)

        return HeadGenerator()


class World:
    def __init__(self, seen=24, unseen=6, samples=20, size=48, attributes=6, noise=1.0, seed=0):
        self.rng = np.random.default_rng(seed)
        self.seen, self.noise = seen, noise
        self.descriptors = self.rng.normal(size=(seen + unseen, attributes))
        self.means = self.descriptors @ self.rng.normal(size=(attributes, size)) / attributes**0.5
        self.means += 0.2 * self.rng.normal(size=self.means.shape)
        self.names = np.array([f"class {index}" for index in range(seen + unseen)])
        self.classes = dict(zip(self.names.tolist(), self.descriptors, strict=True))
        self.X, self.y = self.draw(range(seen), samples)
        self.X_test, self.y_test = self.draw(range(seen + unseen), 10)

    def draw(self, classes, counts):
        targets = self.rng.permutation(np.repeat(list(classes), counts))
        noise = self.noise * self.rng.normal(size=(len(targets), self.means.shape[1]))
        return (self.means[targets] + noise).astype(np.float32), self.names[targets]

    def fit(self, method="gaussian", **options):
        return ZeroShotClassifier(self.classes, METHODS.get(method, method), **options).fit(self.X, self.y)

    def tagger(self):
        """Each sample is the sum of two, and has the labels of both."""
        pairs = [list(pair) for pair in zip(self.y.tolist(), self.y[::-1].tolist(), strict=True)]
        return MultiLabelClassifier(self.classes).fit(self.X + 0.9 * self.X[::-1], pairs)

    def score(self, classifier):
        return evaluate(classifier, self.X_test, self.y_test)

    def write(self):
        np.savez("train.npz", features=self.X, labels=self.y)
        np.savez("test.npz", features=self.X_test, labels=self.y_test)
        self.write_sheet("classes.csv", self.classes)

    def write_sheet(self, path, classes):
        header = ["class", *(f"trait {index}" for index in range(self.descriptors.shape[1]))]
        write_rows(path, [header, *([name, *vector] for name, vector in classes.items())])

    def mat_files(self):
        """The variables of res101.mat and att_splits.mat, with a train_loc and val_loc that leak."""
        index = {name: number for number, name in enumerate(self.names, start=1)}
        labels = np.array([index[name] for name in (*self.y, *self.y_test)])
        rows = np.arange(1, len(labels) + 1, dtype=np.uint16)[:, None]
        test = rows[len(self.y) :]
        unseen = labels[len(self.y) :] > self.seen
        splits = {
            "att": self.descriptors.T,
            "allclasses_names": self.names.astype(object)[:, None],
            "trainval_loc": rows[: len(self.y)],
            "test_seen_loc": test[~unseen],
            "test_unseen_loc": test[unseen],
            "train_loc": rows,
            "val_loc": test,
        }
        return {"features": np.vstack([self.X, self.X_test]).T.astype(float), "labels": labels[:, None]}, splits

    def write_xlsa17(self, folder):
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, variables in zip(("res101.mat", "att_splits.mat"), self.mat_files(), strict=True):
            savemat(Path(folder, name), variables)
        return folder


class SharedWorld:
    """A simulated sentence encoder, whose features lie near a class's embedded name without being centred on it.

    Every tenth class is a lookalike. ``common`` adds a direction to everything, as some encoders do.
    """

    def __init__(self, monkeypatch, common=0):
        self.rng, self.common = np.random.default_rng(0), common
        self.names = np.array([f"{first}{second}ish" for first in "bcd" for second in "aeiouyrlwh"])
        meanings = unit_rows(np.tile(self._directions(10), (3, 1)) + 0.7 * self._directions(30))
        self.texts = dict(zip(self.names.tolist(), meanings, strict=True))
        self.means = 0.5 * meanings + 0.35 * self._directions(30)
        self.probes = dict(zip(PROBES, self._directions(len(PROBES)), strict=True))
        self.probes |= {topic: self.probes[text] + 2.5 * self._directions(1)[0] for text, topic in PROBES.items()}
        spec = EncoderSpec("simulated", "1", "sentence", texts=TextPreprocessing(256))
        monkeypatch.setattr("fieldguide.encoders.identify", lambda *_: spec)
        monkeypatch.setattr("fieldguide.encoders.descriptions.encode_with", self._encode)

    def _directions(self, count):
        return unit_rows(self.rng.normal(size=(count, 64)))

    def _as_features(self, vectors):
        return unit_rows(np.column_stack([unit_rows(vectors), np.full(len(vectors), self.common)])).astype(np.float32)

    def _encode(self, encoder, inputs, device):
        known = self.texts | self.probes
        vectors = [known[text] if text in known else self._directions(1)[0] for text in inputs.items]
        return Inputs("features", self._as_features(np.array(vectors)))

    def draw(self, classes, count):
        targets = np.repeat(list(classes), count).astype(int)
        return self._as_features(self.means[targets] + 1.1 * self._directions(len(targets))), self.names[targets]

    def classifier(self, classes=None, **options):
        return ZeroShotClassifier(self.names if classes is None else classes, encoder="simulated", **options)


def write_rows(path, rows):
    with open(path, "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def read_rows(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


COLOURS = {"red": (220, 30, 30), "green": (30, 180, 30), "blue": (30, 30, 220), "grey": (120, 120, 120)}
PLACES = {"left": (4, 14), "middle": (16, 14), "right": (28, 14), "top": (16, 0)}
UNSEEN_SQUARES = ("red left", "blue top")


def square(colour, place, rng):
    image = Image.fromarray(rng.integers(200, 256, (48, 48, 3), np.uint8))
    x, y = np.add(PLACES[place], rng.integers(0, 3, 2))
    ImageDraw.Draw(image).rectangle((x, y, x + 14, y + 14), COLOURS[colour])
    return image


def write_squares(folder=".", copies=8):
    """train/, test/ and squares.csv: coloured squares in four places."""
    rng, folder = np.random.default_rng(0), Path(folder)
    rows = [(f"{colour} {place}", colour, place) for colour in COLOURS for place in PLACES]
    for name, colour, place in rows:
        for part, count in (("train", copies * (name not in UNSEEN_SQUARES)), ("test", 3)):
            for number in range(count):
                (folder / part / name).mkdir(parents=True, exist_ok=True)
                square(colour, place, rng).save(folder / part / name / f"{number}.png")
    write_rows(folder / "squares.csv", [("class", "colour", "place"), *rows])


def write_sentences():
    """texts.csv, later.csv and intents.csv: requests made of a verb and a thing."""
    rng = np.random.default_rng(0)
    names = [f"{verb}_{thing}" for verb in ("buy", "sell", "fix", "find") for thing in ("car", "house", "phone")]
    fillers = ["please", "i", "want", "to", "my", "the", "now", "help"]
    rows = [(" ".join([*rng.choice(fillers, 3), *name.split("_")]), name) for name in names for _ in range(12)]
    write_rows("texts.csv", [("text", "label"), *rows[:-24]])
    write_rows("later.csv", [("text", "label"), *rows[-24:]])
    write_rows("intents.csv", [("intent",), *zip(names)])
