"""Every stated limit, reached from the command line on simulated data."""

import csv

import numpy as np
from openpyxl import Workbook
from PIL import Image
from speed import ATTRIBUTES, simulated

from fieldguide.base import limits

TRAIN = "train train.npz --classes classes.csv -o m.fg --force"


def write_sheet(bench, descriptors):
    with (bench.scratch / "classes.csv").open("w", newline="") as file:
        rows = ([row, *values] for row, values in enumerate(descriptors.round(3).tolist()))
        csv.writer(file).writerows([["class", *(f"a{at}" for at in range(descriptors.shape[1]))], *rows])


def write_problem(bench, samples, seen, unseen=0):
    X, y, descriptors = simulated(bench.scratch / "features.npy", samples, seen)
    np.savez(bench.scratch / "train.npz", features=X, labels=y)
    write_sheet(bench, np.vstack([descriptors[:seen], np.random.default_rng(1).normal(size=(unseen, ATTRIBUTES))]))


def models(bench):
    write_problem(bench, 5000, 100, limits.CLASSES - 100)
    yield f"{limits.CLASSES:,} classes", "`train`", TRAIN
    write_problem(bench, 4 * limits.SEEN_CLASSES, limits.SEEN_CLASSES)
    yield f"{limits.SEEN_CLASSES:,} of them with examples", "`train`", TRAIN
    write_problem(bench, 2000, 200, limits.ADAPTED_CLASSES - 200)
    simulated(bench.scratch / "pool.npy", 8192, 200)
    yield f"{limits.ADAPTED_CLASSES:,} if adapted", "`train`", f"{TRAIN} --unlabelled pool.npy"
    rng, labels = np.random.default_rng(0), np.arange(2000) % 100
    features = (
        rng.standard_normal((2000, limits.FEATURE_SIZE), np.float32)
        + 0.1 * rng.normal(size=(100, limits.FEATURE_SIZE))[labels]
    )
    np.savez(bench.scratch / "train.npz", features=features.astype(np.float32), labels=labels)
    write_sheet(bench, rng.normal(size=(120, limits.DESCRIPTOR_SIZE)))
    yield f"{limits.FEATURE_SIZE:,} features and {limits.DESCRIPTOR_SIZE:,} attributes", "`train`", TRAIN


def inputs(bench):
    for name, pixels in (("PNG", limits.IMAGE_PIXELS), ("JPEG", limits.JPEG_PIXELS)):
        (folder := bench.scratch / name).mkdir()
        Image.effect_noise((500, 500), 60).convert("RGB").resize((20_000, pixels // 20_000), 0).save(
            folder / f"0.{name}"
        )
        yield f"{pixels // 10**6} million pixels in a {name}", "`embed`", f"embed {name} --encoder pixels -o out.npz"
    (bench.scratch / "long.txt").write_text("word " * (limits.TEXT_CHARACTERS // 5))
    yield f"{limits.TEXT_CHARACTERS:,} characters in a text", "`embed`", "embed long.txt -o out.npz"


def files(bench):
    rng, width = np.random.default_rng(0), 100
    block = rng.integers(0, 10, (10_000, width))
    np.savez(bench.scratch / "train.npz", features=block, labels=block[:, 0])
    write_sheet(bench, rng.normal(size=(10, 3)))
    bench.command(*TRAIN.split())
    header, body = [f"x{at}" for at in range(width)], "".join(",".join(map(str, row)) + "\n" for row in block.tolist())
    cells = ",".join(header) + "\n" + body * (limits.TABLE_CELLS // block.size)
    (bench.scratch / "cells.csv").write_text(cells)
    yield f"{limits.TABLE_CELLS // 10**6} million cells in a table", "`predict`", "predict m.fg cells.csv -o out.csv"

    with (bench.scratch / "bytes.csv").open("w") as file:
        row = ",".join(map(str, block[0])) + "," + "note " * 4000 + "\n"
        file.writelines([",".join(header) + ",notes\n", *[row] * (2**31 // len(row) - 1)])
    yield "2 GiB in a text table", "`predict`", "predict m.fg bytes.csv --ignore-column notes --json"
    (bench.scratch / "bytes.csv").unlink()

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for row in [header, *block[:7000].tolist()]:  # 31 bytes a cell
        sheet.append(row)
    workbook.save(bench.scratch / "cells.xlsx")
    yield "1 GiB in an unpacked xlsx", "`predict`, on a fiftieth", "predict m.fg cells.xlsx -o out.csv"
    np.savez_compressed(
        bench.scratch / "packed.npz", features=np.ones((limits.LOADED_BYTES // (10 * 8 * width), width))
    )
    yield "8 GiB in unpacked Parquet or npz", "`predict`, on a tenth", "predict m.fg packed.npz -o out.csv"


def measure(bench):
    rows = [["Limit", "Run", "Seconds", "MB"]]
    for cases in (models, inputs, files):
        for limit, what, command in cases(bench):
            done = bench.command(*command.split())
            rows.append([limit, what, done.seconds, round(done.megabytes)])
            print(*rows[-1], flush=True)
    yield "limits", rows
