"""What each file format could silently get wrong, and the layouts that people's files have."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook
from pyarrow import parquet
from worlds import write_rows, write_squares

from fieldguide import InputError, ZeroShotClassifier, read_dataset, read_sheet
from fieldguide.base import limits
from fieldguide.data import Columns
from fieldguide.data.dataset import labelled_rows
from fieldguide.data.tables.files import read_table

ANIMALS = [["class", "habitat", "legs"], ["crab", "sea", 10], ["seal", "sea", 0], ["fox", "land", 4]]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(name, text, encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return name


def workbook(rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    return book


def saved(book):
    book.save("book.xlsx")
    return "book.xlsx"


@pytest.mark.parametrize(
    "labels", [pd.Categorical(["7", None, "9"]), pd.Categorical([7, None, 9]), pd.array([7, None, 9], "Int64")]
)
def test_a_blank_in_parquet_stays_blank(labels):
    pd.DataFrame({"x": [1.5, 2.5, 3.5], "label": labels}).to_parquet("d.parquet")
    data = read_dataset("d.parquet")
    assert (data.labels, data.inputs.items.tolist(), data.unlabelled) == (
        ["7", "9"],
        [[1.5], [3.5]],
        ["d.parquet, row 2"],
    )


def test_a_missing_embedding_is_one_unreadable_row():
    parquet.write_table(pa.table({"vector": [None, [1.0, 2.0]], "label": ["a", "b"]}), "d.parquet")
    inputs = read_dataset("d.parquet").inputs
    assert (inputs.items[1].tolist(), list(inputs.unreadable)) == ([1, 2], [0])


@pytest.mark.parametrize(
    "cell", [lambda path: path.read_bytes(), lambda path: {"bytes": path.read_bytes(), "path": None}]
)
def test_images_inside_parquet_are_the_same_as_their_files(cli, cell):
    write_squares(copies=3)
    folder = read_dataset("train")
    columns = {"image": [*map(cell, folder.inputs.items), None], "label": [*folder.labels, "red top"], "size": 32}
    pd.DataFrame(columns).to_parquet("d.parquet")
    cli("train", "d.parquet", "--classes", "squares.csv", "--encoder", "pixels", "-o", "m.fg")
    assert cli.json("learn", "m.fg", "train")["known"] == len(folder.labels)
    rows = cli.json("predict", "m.fg", "d.parquet")["predictions"]
    assert (rows[0]["input"], rows[0]["guess"], rows[-1]["status"]) == ("d.parquet:0", folder.labels[0], "unreadable")


@pytest.mark.parametrize("save", [pd.DataFrame.to_parquet, pd.DataFrame.to_csv, pd.DataFrame.to_excel])
def test_a_sheet_with_any_index_that_pandas_writes(save):
    name = {"to_parquet": "c.parquet", "to_csv": "c.csv", "to_excel": "c.xlsx"}[save.__name__]
    frame = pd.DataFrame({"class": ["fox", "wolf", "badger"], "coat": ["red", "grey", "pied"], "kg": [6, 40, 12]})
    indexed = frame.set_index("class")
    for variant in (frame, frame.set_axis([4, 9, 2]), indexed, indexed.rename_axis(None)):
        save(variant, name)
        sheet = read_sheet(name)
        assert (sheet.labels, sheet.numbers.tolist(), sheet.categories[0]) == (
            list(indexed.index),
            [[6], [40], [12]],
            ["red"],
        )
    save(indexed.reset_index(drop=True).rename_axis("class"), name)
    assert read_sheet(name).labels == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("id,class,legs\n1,horse,4\n2,hen,2\n", ["horse", "hen"]),
        ("#,Class ID,Common name,legs\n1,A7,horse,4\n2,B2,hen,2\n", ["horse", "hen"]),
        ("id,department\n1,sales\n2,support\n", ["sales", "support"]),
        ("id,type,legs\n1,mammal,4\n2,mammal,2\n", ["1", "2"]),
        ("legs,class\n4,horse\n2,hen\n", ["horse", "hen"]),
        ("description,label\nit neighs,horse\nit trots,horse\nit clucks,hen\n", ["horse", "hen"]),
        ("beast,class,legs\nhorse,mammal,4\nbat,mammal,2\n", ["horse", "bat"]),
        ("code,description\nA7,a horse\nB2,a hen\n", ["A7", "B2"]),
    ],
)
def test_the_class_column_is_found_after_ids_or_by_its_header(text, labels):
    assert read_sheet(written("c.csv", text)).labels == labels


def test_a_txt_is_one_item_a_line():
    lines = ["bird", "sofa, couch", '"odd', "a;b"]
    assert read_sheet(written("c.txt", "\r\n\r\n".join(lines), "utf-16")).labels == lines
    assert read_dataset(written("t.txt", "\n".join(lines)), labelled=False).inputs.items == lines
    for text in ("class\nfox\n", "kind\tlegs\nfox\t4\n"):
        with pytest.raises(InputError, match="looks like a header"):
            read_sheet(written("c.txt", text))
    with pytest.raises(InputError, match="no labels"):
        read_dataset("c.txt")


@given(
    st.lists(st.text('ab "', min_size=1, max_size=4).map(lambda text: f"{text}xy{text[::-1]}"), min_size=1, max_size=6)
)
def test_quotes_in_a_tsv_never_swallow_a_row(texts):
    written("d.tsv", "text\tlabel\n" + "".join(f"{text}\tc{row}\n" for row, text in enumerate(texts)))
    assert read_dataset("d.tsv").labels == [f"c{row}" for row in range(len(texts))]


def test_a_tsv_may_still_quote_a_cell_of_several_lines():
    assert read_dataset(written("d.tsv", 'text\tlabel\n"one\ntwo"\ta\n')).inputs.items == ["one\ntwo"]
    assert read_dataset(written("d.tsv", 'text\tlabel\n"Hi\ta\nfine\tb\nit is 5"\tc\n')).labels == list("abc")
    with pytest.raises(InputError, match="rows 2 to 3 could be one quoted cell or several"):
        read_dataset(written("d.tsv", 'text\n"Hi\nit is 5"\n'), labelled=False)


@given(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]), st.lists(st.sampled_from("é£€“°ñüß…"), max_size=6))
def test_text_is_decoded_as_excel_wrote_it(encoding, characters):
    text = "word" + "".join(f"{character}x" for character in characters)
    assert read_dataset(written("d.csv", f"text,label\n{text},a\n", encoding)).inputs.items == [text]


def test_notes_sample_numbers_and_long_cells_are_not_measurements():
    rows = [["sample", "length", "width", "notes", "label"], [1, 5.1, 3.5, "x" * 140_000, "a"], [2, 4.9, 3.1, "", "b"]]
    write_rows("d.csv", rows)
    assert read_dataset("d.csv").inputs.items.tolist() == [[5.1, 3.5], [4.9, 3.1]]


def test_one_column_for_each_class():
    written("d.csv", "text,urgent,red,blue\nthe sky,1,0,1\nnothing,0,0,0\na rose,1,1,0\n")
    data = read_dataset("d.csv", Columns(classes=["Red", "Blue"]))
    data = labelled_rows(data)
    assert (data.labels, data.inputs.items) == (["blue", "red"], ["the sky", "a rose"])


def test_the_data_may_share_the_header_of_a_sheet_of_names(cli, encoder):
    written("c.csv", "Department\nsales\nrepairs\nlost\n")
    written("d.csv", "text,department\nbuy a car,sales\nfix my phone,repairs\n")
    trained = cli.json("train", "d.csv", "--classes", "c.csv", "--encoder", encoder("sentence"), "-o", "m.fg")
    assert trained["classes"] == ["lost", "repairs", "sales"]
    assert cli.json("learn", "m.fg", "d.csv")["known"] == 2
    data = read_dataset("d.csv", Columns(label="department"))
    assert ZeroShotClassifier("c.csv", encoder=encoder("sentence")).fit(data).classes_.tolist() == trained["classes"]


def test_merged_cells_count_for_all_that_they_cover_but_a_title_stays_one():
    book = workbook([["Animals"], [*ANIMALS[0], "arms"], *([*row, row[2]] for row in ANIMALS[1:])])
    for area in ("A1:D1", "B3:B4", "C5:D5"):
        book.active.merge_cells(area)
    sheet = read_sheet(saved(book))
    assert (sheet.categories, sheet.numbers.tolist()) == ([["sea"], ["sea"], ["land"]], [[10, 10], [0, 0], [4, 4]])


def test_cells_read_as_the_spreadsheet_shows_them():
    book = workbook([["class", "description"], [7, "one_x000D_\ntwo"], [8, "three"]])
    book.active["A2"].number_format = "000"
    sheet = read_sheet(saved(book))
    assert (sheet.labels, sheet.descriptions[0]) == (["007", "8"], ["one\ntwo"])


def test_a_formula_needs_its_stored_value():
    saved(workbook([*ANIMALS, ["hen", "land", "=C4/2"]]))
    with pytest.raises(InputError, match="cell C5 is a formula"):
        read_sheet("book.xlsx")
    with zipfile.ZipFile("book.xlsx") as source, zipfile.ZipFile("computed.xlsx", "w") as target:
        for name in source.namelist():
            content = source.read(name)
            for empty in (b"<v></v>", b"<v />", b"<v/>"):
                content = content.replace(empty, b"<v>2</v>")
            target.writestr(name, content)
    assert read_sheet("computed.xlsx").numbers[-1].tolist() == [2]


def test_a_read_me_sheet_is_passed_over_but_a_second_table_is_not():
    book = workbook(ANIMALS)
    for row in ANIMALS[:2]:
        (book["Read me"] if "Read me" in book else book.create_sheet("Read me", 0)).append(row)
    book.create_sheet("Version").append(["Made in March."])
    assert read_sheet(saved(book)).labels == ["crab", "seal", "fox"]
    book["Read me"].title = "Fish"
    with pytest.raises(InputError, match="several sheets"):
        read_sheet(saved(book))


def test_a_root_with_train_and_test_gives_each_command_its_part(cli):
    write_squares(copies=3)
    assert cli.json("train", ".", "--classes", "squares.csv", "--encoder", "pixels", "-o", "m.fg")["samples"] == 42
    assert "Read train." in cli.err
    assert cli.json("evaluate", "m.fg", ".") == cli.json("evaluate", "m.fg", "test")
    assert len(cli.json("predict", "m.fg", ".")["predictions"]) == len(list(Path().rglob("*.png")))


def test_shards_named_for_testing_are_not_trained_on():
    for name in ("test-0", "train-0", "train-1"):
        pd.DataFrame({"x": [np.pi], "label": [name]}).to_parquet(f"{name}.parquet")
    assert (read_dataset(".").labels, read_dataset(".", split="test").labels) == (["train-0", "train-1"], ["test-0"])


@pytest.mark.parametrize("kind", [pa.string(), pa.dictionary(pa.int32(), pa.string())], ids=["texts", "categories"])
def test_parquet_is_limited_by_its_size_with_repeats_written_out(kind, monkeypatch):
    parquet.write_table(pa.table({"text": pa.array(["word " * 200] * 5000, kind)}), "pool.parquet")
    assert Path("pool.parquet").stat().st_size < 10_000
    assert len(read_table(Path("pool.parquet"))) == 5000
    monkeypatch.setattr(limits, "LOADED_BYTES", 4_000_000)
    with pytest.raises(InputError, match=r"pool.parquet unpacks to [\d,]+ bytes or more; the limit is 4,000,000"):
        read_table(Path("pool.parquet"))


def test_parquet_reads_the_same_in_batches_of_any_size(monkeypatch):
    columns = {"legs": [10, 0, 4, None, 2], "size": [[1.0, 2.0], None, [3, 4], [5, 6], [7, 8]], "name": list("abcde")}
    parquet.write_table(pa.table(columns), "animals.parquet", row_group_size=3)
    monkeypatch.setattr("fieldguide.data.tables.parquet.BATCH_ROWS", 2)
    table = read_table(Path("animals.parquet"))
    assert table.header == ["legs", "size[0]", "size[1]", "name"]
    legs, _, heights, names = table.columns
    assert (legs.tolist(), names.tolist()) == (["10", "0", "4", "", "2"], list("abcde"))
    assert np.array_equal(heights, [2, np.nan, 4, 6, 8], equal_nan=True)
