"""Files of results join to their source, and never take the place of a file of another kind."""

import io
import json
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import load_workbook
from PIL import Image
from pyarrow import parquet
from worlds import read_rows, write_rows

import fieldguide
from fieldguide import InputError, ZeroShotClassifier, read_dataset
from fieldguide.data.tables.files import read_table
from fieldguide.report import charts, table_files
from fieldguide.report.predictions import write_predictions
from fieldguide.report.table_files import write_table

IDS = ["-Nx3kQ9", " 007 ", "=1+1", "#N/A"]
TEXTS = ["  buy a car ", "fix my\N{NO-BREAK SPACE}phone\n", '@help, "buy"', "\tcar"]


def columns_in(name):
    """As other programs read the file."""
    if name.endswith(".xlsx"):
        sheet = load_workbook(name).active
        assert {cell.data_type for row in sheet.rows for cell in row} <= {"s", "n", "b", "d"}
        return {header: cells for header, *cells in zip(*sheet.values, strict=True)}
    if name.endswith(".parquet"):
        return parquet.read_table(name).to_pydict()
    records = list(map(json.loads, Path(name).read_bytes().splitlines()))
    return {key: [record[key] for record in records] for key in records[0]}


def saved(name, columns):
    with open(name, "wb") as file:
        write_table(file, columns, Path(name).suffix)
    return name


@pytest.fixture
def texts(cli, encoder):
    ZeroShotClassifier(["buy car", "fix phone"], encoder=encoder("sentence")).fit([]).save("m.fg")
    return cli


def test_ids_and_texts_come_out_as_they_went_in(texts):
    write_rows("in.csv", [(" id ", "text "), *zip(IDS, TEXTS, strict=True)])
    texts("predict", "m.fg", "in.csv", "-o", "out.txt")
    assert [(row[0], row[-1]) for row in read_rows("out.txt")[1:]] == [
        (TEXTS[0], "'-Nx3kQ9"),
        (TEXTS[1], " 007 "),
        (f"'{TEXTS[2]}", "'=1+1"),
        (f"'{TEXTS[3]}", "#N/A"),
    ]
    for name in ("out.xlsx", "out.parquet", "out.jsonl"):
        texts("predict", "m.fg", "in.csv", "-o", name)
        columns = columns_in(name)
        assert (columns["input"], columns["id"], columns["reason"]) == (TEXTS, IDS, [None] * 4)
        assert all(0 < confidence <= 1 for confidence in columns["confidence"])


@pytest.mark.parametrize("extension", [".xlsx", ".parquet", ".jsonl"])
def test_a_typed_source_keeps_its_types(texts, extension):
    source = {"id": [17, None, 2, 3], "ref": [*IDS[:3], None], "paid": [True, False, None, True]}
    source |= {} if extension == ".jsonl" else {"when": [datetime(2024, 2, 1, 9)] * 4}
    source |= {} if extension == ".xlsx" else {"tags": [["a", " b"], [], None, ["c"]]}
    name = saved(f"in{extension}", {"text": TEXTS} | source)
    texts("predict", "m.fg", name, "-o", f"out{extension}")
    columns = columns_in(f"out{extension}")
    assert {key: columns[key] for key in ("input", *source)} == {"input": TEXTS} | source


def test_shards_keep_their_values_while_labels_and_numbers_are_read_leniently(cli):
    for at, ids in enumerate([[1, 2], [None, 4]]):
        columns = {"id": ids, " x": [" 1.5", "2\N{NO-BREAK SPACE}"], "label": ["a ", " b" if at else "b"]}
        parquet.write_table(pa.table(columns), f"{at}.parquet")
    data = read_dataset(".")
    assert (data.labels, data.inputs.items.ravel().tolist()) == (list("abab"), [1.5, 2] * 2)
    assert (data.table.values(0), data.table.values(2)) == ([1, 2, None, 4], ["a ", "b", "a ", " b"])


def test_spaces_before_a_quote_are_padding_and_others_are_kept(cli):
    Path("d.csv").write_text('id, text\n1, "red, blue"\n2, green\n , \n id,text \n')
    Path("d.txt").write_text(" red \r\nblue\n")
    assert read_dataset("d.csv", labelled=False).names == ["red, blue", " green"]
    assert read_dataset("d.txt", labelled=False).names == [" red ", "blue"]


@given(
    st.sampled_from([".xlsx", ".parquet", ".jsonl"]),
    st.lists(st.sampled_from([*"=' \t\r\x00\x1b\uffff\u2028é", "_x000D_", "_x0041", "a\n"]), max_size=6).map("".join),
)
def test_any_text_reads_back_as_it_was(tmp_path, extension, text):
    assert read_table(saved(tmp_path / f"t{extension}", {"id": [1], "text": [f"{text}."]})).values(1) == [f"{text}."]


def test_parquet_takes_its_types_from_all_the_rows(cli, monkeypatch):
    monkeypatch.setattr(table_files, "ROW_GROUP", 2)
    columns = {"late": iter([None, None, 7]), "mixed": [1, 2, "b"], "name": ["a", None, "\udcff"], "odd": [{}] * 3}
    assert columns_in(saved("t.parquet", columns)) == {
        "late": [None, None, 7],
        "mixed": ["1", "2", "b"],
        "name": ["a", None, "\\udcff"],
        "odd": ["{}"] * 3,
    }
    assert parquet.read_metadata("t.parquet").num_row_groups == 2


def test_a_workbook_never_cuts_a_number_a_text_or_the_table_short(cli, monkeypatch):
    assert columns_in(saved("t.xlsx", {"id": [2**60 + 1]})) == {"id": [str(2**60 + 1)]}
    with pytest.raises(InputError, match="row 2 would have 40,000 characters"):
        write_table(io.BytesIO(), {"text": ["a" * 40_000]}, ".xlsx")
    monkeypatch.setattr(table_files, "SHEET_ROWS", 3)
    with pytest.raises(InputError, match="4 rows or more"):
        write_table(io.BytesIO(), {"id": range(3)}, ".XLSX")


@pytest.mark.parametrize("extension", [".csv", ".xlsx", ".parquet", ".jsonl"])
def test_predictions_replace_predictions_but_not_labels(trained, extension):
    for _ in range(2):
        trained("predict", "model.fg", "test.npz", "-o", f"out{extension}")
    name = saved(f"labels{extension}", {"input": ["hours of work"], "label": ["login"], "confidence": [1]})
    assert "is not predictions" in trained.refuses("predict", "model.fg", "test.npz", "-o", name)
    with pytest.raises(InputError, match="is not predictions"):
        write_predictions(fieldguide.load("model.fg").classify(read_dataset("test.npz")), name)
    assert read_table(Path(name)).text(0) == ["hours of work"]


def test_every_other_result_replaces_only_an_empty_file_or_its_like(texts, encoder):
    write_rows("test.csv", [("text", "label"), ("buy a car", "buy car")])
    np.savez("mine.npz", features=np.eye(2), labels=["a", "b"])
    pd.DataFrame({"label": ["a"]}).to_html("mine.html")
    write_rows("mine.onnx", [("input", "label")])
    for command, extension in (
        ("evaluate m.fg test.csv --report", "html"),
        ("export m.fg -o", "onnx"),
        (f"embed test.csv --encoder {encoder('sentence')} -o", "npz"),
    ):
        Path(f"out.{extension}").touch()
        for _ in range(2):
            texts(*command.split(), f"out.{extension}")
        before = Path(f"mine.{extension}").read_bytes()
        assert "exists and is not" in texts.refuses(*command.split(), f"mine.{extension}")
        assert Path(f"mine.{extension}").read_bytes() == before
    with pytest.raises(InputError, match="is not a report"):
        fieldguide.write_report(fieldguide.evaluate("m.fg", read_dataset("test.csv")), "test.csv")


@pytest.mark.parametrize("name", ["c.png", "c.svg", "c.pdf"])
def test_a_chart_replaces_a_chart_but_not_a_photo(cli, name):
    for _ in range(2):
        charts.save_chart(charts.Figure((1, 1)), name)
    Image.new("RGB", (9, 9)).save(name, "PDF" if name == "c.pdf" else "PNG")
    with pytest.raises(InputError, match="is not a chart"):
        charts.save_chart(charts.Figure(), name)


def test_an_export_leaves_a_file_with_its_tokenizers_name_alone(texts):
    Path("new.tokenizer.json").write_text("{}")
    assert "new.tokenizer.json exists" in texts.refuses("export", "m.fg", "-o", "new.onnx")
    assert not Path("new.onnx").exists()
