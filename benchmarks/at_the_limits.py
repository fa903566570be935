"""Every stated limit, reached from the command line on simulated data."""

import io
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pyarrow
from harness import empty_cache
from openpyxl import Workbook
from openpyxl.utils import get_column_letter
from PIL import Image
from pyarrow import parquet
from speed import ATTRIBUTES, simulated, write_sheet

from fieldguide.base import limits

TRAIN = "train train.npz --classes classes.csv -o m.fg --force"


def write_problem(bench, samples, seen, unseen=0):
    X, y, descriptors = simulated(bench.scratch / "features.npy", samples, seen)
    np.savez(bench.scratch / "train.npz", features=X, labels=y)
    write_sheet(
        bench.scratch / "classes.csv",
        np.vstack([descriptors[:seen], np.random.default_rng(1).normal(size=(unseen, ATTRIBUTES))]),
    )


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
    write_sheet(bench.scratch / "classes.csv", rng.normal(size=(120, limits.DESCRIPTOR_SIZE)))
    yield f"{limits.FEATURE_SIZE:,} features and {limits.DESCRIPTOR_SIZE:,} attributes", "`train`", TRAIN


def inputs(bench):
    for name, pixels in (("PNG", limits.IMAGE_PIXELS), ("JPEG", limits.JPEG_PIXELS)):
        (folder := bench.scratch / name).mkdir()
        Image.effect_noise((500, 500), 60).convert("RGB").resize((20_000, pixels // 20_000), 0).save(
            folder / f"0.{name}"
        )
        yield f"{pixels // 10**6} million pixels in a {name}", "`embed`", f"embed {name} --encoder pixels -o out.npz"
    text = " ".join(f"This is one of many sentences, and its number is {at}." for at in range(limits.TEXT_CHARACTERS))
    (bench.scratch / "long.txt").write_text(text[: limits.TEXT_CHARACTERS])
    yield f"{limits.TEXT_CHARACTERS:,} characters in a text", "`embed`", "embed long.txt -o out.npz"


def files(bench):
    rng, width = np.random.default_rng(0), 100
    block = rng.integers(0, 10, (10_000, width))
    np.savez(bench.scratch / "train.npz", features=block, labels=block[:, 0])
    write_sheet(bench.scratch / "classes.csv", rng.normal(size=(10, 3)))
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

    write_largest_workbook(bench.scratch / "cells.xlsx", header, block[0].tolist())
    yield "1 GiB in an unpacked xlsx", "`predict`", "predict m.fg cells.xlsx -o out.csv"

    write_largest_parquet(bench.scratch / "notes.parquet", header, block[:1000])
    yield "8 GiB in unpacked Parquet", "`predict`", "predict m.fg notes.parquet --ignore-column notes --json"

    ones = np.broadcast_to(1.0, (limits.LOADED_BYTES // (8 * width), width))
    np.savez_compressed(bench.scratch / "packed.npz", features=ones)
    yield "8 GiB in a compressed npz", "`predict`", "predict m.fg packed.npz -o out.csv"


def write_largest_workbook(path, header, values):
    """The rows are written as XML, since openpyxl would take longer than the run."""
    workbook, part = Workbook(), "xl/worksheets/sheet1.xml"
    workbook.active.append(header)
    workbook.save(small := io.BytesIO())
    cells = (f'<c r="{get_column_letter(at)}#" t="n"><v>{value}</v></c>' for at, value in enumerate(values, 1))
    row = f'<row r="#">{"".join(cells)}</row>'.encode()
    with ZipFile(small) as source, ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name in set(source.namelist()) - {part}:
            archive.writestr(name, source.read(name))
        start, closing, end = source.read(part).partition(b"</sheetData>")
        with archive.open(part, "w") as sheet:
            size, number = sheet.write(start), 1
            while size < 2**30 - 2**16:
                size += sheet.write(row.replace(b"#", b"%d" % (number := number + 1)))
            sheet.write(closing + end)


def write_largest_parquet(path, header, block):
    """Only texts or embedded files can make a table this large within the limit on cells."""
    notes = [f"{row} " + "note " * 4000 for row in range(len(block))]
    group = pyarrow.table([*block.T, notes], [*header, "notes"])
    with parquet.ParquetWriter(path, group.schema) as writer:
        for _ in range(int(0.995 * limits.LOADED_BYTES / group.nbytes)):
            writer.write_table(group)


def measure(bench):
    rows = [["Limit", "Run", "Seconds", "MB"]]
    for cases in (models, inputs, files):
        for limit, what, command in cases(bench):
            with empty_cache():
                done = bench.command(*command.split())
            rows.append([limit, what, done.seconds, round(done.megabytes)])
            print(*rows[-1], flush=True)
    yield "limits", rows
