"""Photos and texts: accuracy, and export."""

import csv
import re
import subprocess
import sys

import numpy as np
from harness import DINO, MINILM, MPNET, RESNET, SIGLIP
from PIL import Image, ImageOps

from fieldguide import Predictor, ZeroShotClassifier, evaluate, read_dataset, read_sheet
from fieldguide.data.names import label_positions
from fieldguide.encoders import encode, identify
from fieldguide.metrics import zero_shot_scores


def demo(bench):
    """Draws the README's picture, and has no table."""
    from matplotlib.figure import Figure

    bench.command("demo", "letters")
    predictor = Predictor.load(bench.scratch / "letters" / "letters.fg")
    unseen = predictor.classes[~predictor.seen].tolist()
    paths = [bench.scratch / "letters" / "test" / letter / f"{at % 6}.png" for at, letter in enumerate(unseen)]
    figure = Figure(figsize=(9, 1.45), layout="constrained")
    figure.suptitle("Letters that it had no examples of, and what it called them", fontsize=11)
    for axes, letter, path, (label,), (sure,) in zip(
        figure.subplots(1, len(paths)), unseen, paths, *predictor.top_k(paths), strict=True
    ):
        axes.imshow(Image.open(path), cmap="gray")
        axes.set(xticks=[], yticks=[])
        axes.set_xlabel(f"{label}\n{sure:.0%}", fontsize=12, color="#1f6fb2" if label == letter else "#d9730d")
    figure.savefig(bench.docs / "demo.png", dpi=110)
    return []


def accuracy(bench):
    birds, banking = bench.data / "birds50", bench.data / "banking77"
    photos, texts = (birds / "train", birds / "test"), (banking / "train.csv", banking / "test.csv")
    names = read_sheet(birds / "attributes.csv").labels
    rows = [["Data", "Classes described by", "Encoder", "Estimated H", "ZSL", "S", "U", "H", "H of plain similarity"]]
    for name, described, classes, encoder, (train, test) in [
        *(("birds50", "attributes", birds / "attributes.csv", encoder, photos) for encoder in (RESNET, DINO, SIGLIP)),
        *(("birds50", "names", names, encoder, photos) for encoder in (DINO, SIGLIP)),
        *(("birds50", "descriptions", birds / "descriptions.csv", encoder, photos) for encoder in (DINO, SIGLIP)),
        *(("banking77", "names", banking / "classes.csv", encoder, texts) for encoder in (MINILM, MPNET)),
    ]:
        classifier, data = ZeroShotClassifier(classes, encoder=encoder).fit(read_dataset(train)), read_dataset(test)
        result, plain, predictor = evaluate(classifier, data), "", classifier.predictor_
        if classifier.model_.registry.shared_space:
            scores = ZeroShotClassifier(classes, encoder=encoder).fit([]).decision_function(data.inputs)
            plain = (
                100 * zero_shot_scores(scores, label_positions(data.labels, predictor.names), predictor.seen).harmonic
            )
        figures = (classifier.estimate_.harmonic, result.zsl, result.seen, result.unseen, result.harmonic)
        rows.append([name, described, encoder.rpartition("/")[2], *(100 * value for value in figures), plain])
    yield "own-data", rows


def at_the_edge(path, on_the_left):
    with Image.open(path) as photo:
        side = min(photo.size)
        frame = Image.new("RGB", (3 * side, side), "grey")
        frame.paste(ImageOps.fit(photo, (side, side)), (0 if on_the_left else 2 * side, 0))
    return frame


def framing(bench):
    """What is seen of a photo, now and under the preprocessing of release 0.1.0."""

    def scores(encoder, earlier, train, tests):
        spec = identify(encoder)
        record = spec.record()
        for variant in (spec.from_record(record | {"preprocessing": record["preprocessing"] | earlier}), spec):
            classifier = ZeroShotClassifier().fit(encode(variant, train.inputs), train.labels)
            yield [100 * classifier.score(inputs, labels) for inputs, labels in tests]

    rows = [["Test inputs", "Centre crop", "Whole photo"]]
    for name in ("birds50", "grocery"):
        train, test = (read_dataset(bench.data / name / part) for part in ("train", "test"))
        test = test[np.flatnonzero(np.isin(test.labels, train.labels))]
        framed = [at_the_edge(path, at % 2) for at, path in enumerate(test.inputs.items[::3])]
        tests = [(test.inputs, test.labels), (framed, test.labels[::3])]
        plain, edge = zip(*scores(DINO, {"resize": 256, "crop": [224, 224]}, train, tests), strict=True)
        rows += [[f"{name}, DINOv2", *plain], [f"{name}, at the edge", *edge]]
    yield "framing", rows


def export(bench):
    """Runs the code of docs/deploy.md, in a process that cannot import PyTorch or fieldguide."""
    recipes = re.findall(r"```python\n(.*?)```", (bench.docs / "deploy.md").read_text(encoding="utf-8"), re.DOTALL)
    birds, banking = bench.data / "birds50", bench.data / "banking77"
    rows = [["Data", "Encoder", "Inputs", "ONNX file, MB", "Same label as `predict`, %"]]
    for name, train, sheet, test, encoder, marker in [
        ("birds", birds / "train", birds / "attributes.csv", birds / "test", DINO, "def label_photo"),
        ("intents", banking / "train.csv", banking / "classes.csv", banking / "test.csv", MINILM, "def label_text"),
    ]:
        bench.command("train", train, "--classes", sheet, "--encoder", encoder, "-o", f"{name}.fg")
        bench.command("export", f"{name}.fg", "-o", f"{name}.onnx")
        inputs, predictor = read_dataset(test).inputs, Predictor.load(bench.scratch / f"{name}.fg")
        with (bench.scratch / "inputs.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(zip(inputs.items))
        script = "import csv, sys\nsys.modules['torch'] = sys.modules['fieldguide'] = None\n"
        script += next(recipe for recipe in recipes if marker in recipe).rpartition("print(")[0]
        script += (
            f"for (item,) in csv.reader(open('inputs.csv', encoding='utf-8', newline='')): print({marker[4:]}(item))"
        )
        labels = subprocess.check_output([sys.executable, "-c", script], cwd=bench.scratch, text=True).splitlines()
        agreement = np.mean(labels == predictor.predict(inputs))
        size = (bench.scratch / f"{name}.onnx").stat().st_size / 1e6
        rows.append([test.parent.name, encoder.rpartition("/")[2], len(inputs), size, f"{100 * agreement:.2f}"])
    yield "export", rows
