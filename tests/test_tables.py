import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook
from worlds import write_rows

from fieldguide import InputError, ZeroShotClassifier, read_dataset, read_sheet
from fieldguide.base import limits
from fieldguide.data import Columns
from fieldguide.data.names import Names
from fieldguide.data.tables.table import Table

CLEAN = """species,grams,striped,colour,description
NA,1250.5,yes,red,"Small, quick"
007,0.25,no,blue,Très grand
熊猫,,yes,red,"A ""bear"" of sorts"
None,12,,,
"""
SEMICOLONS = """species;grams;striped;colour;description
NA;1.250,5;yes;red;Small, quick
007;0,25;no;blue;Très grand
熊猫;;yes;red;"A ""bear"" of sorts"
None;12;;;
"""


@pytest.fixture
def write(tmp_path):
    def written(text, name="table.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return written


def assert_clean(sheet):
    assert sheet.labels == ["NA", "007", "熊猫", "None"]
    np.testing.assert_array_equal(sheet.numbers, [[1250.5, 1], [0.25, 0], [np.nan, 1], [12, np.nan]])
    assert sheet.categories == [["red"], ["blue"], ["red"], [""]]
    assert sheet.descriptions == [["Small, quick"], ["Très grand"], ['A "bear" of sorts'], []]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        "```csv\n" + CLEAN.replace(" ", "\xa0") + "```\n",
        SEMICOLONS.replace(";", "\t"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "Animals of the park\n\n" + CLEAN,
        "Animals;;;;\nExported;2026-01-02;;;\n;;;;\n" + SEMICOLONS,
        CLEAN.replace("\n", "\n\n,,,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("None,12,,,", "None,12"),
        CLEAN.replace("yes", "TRUE").replace(",no,", ", False ,").replace(",red", ",Red", 1).replace("descr", "DESCR"),
        CLEAN.replace("1250.5", '"1,250.5"').replace("熊猫,,", "熊猫,N/A,"),
        CLEAN.replace("1250.5", "1250.5 g").replace("0.25", "0.25g").replace(",12,", ",12 g,"),
    ],
)
def test_a_sheet_as_people_save_it_reads_like_the_clean_one(write, text):
    assert_clean(read_sheet(write(text)))


def test_the_other_formats_read_alike(write, tmp_path):
    frame = pd.read_csv(write(CLEAN), keep_default_na=False, na_values=[""], dtype={"species": str})
    frame.to_parquet(tmp_path / "table.parquet")
    frame.to_json(tmp_path / "table.jsonl", orient="records", lines=True)
    book = Workbook()
    for row in [["A title"], [], list(frame.columns), *frame.astype(object).where(frame.notna(), None).values.tolist()]:
        book.active.append(row)
    book.save(tmp_path / "table.XLSX")
    for name in ("table.parquet", "table.jsonl", "table.XLSX"):
        assert_clean(read_sheet(tmp_path / name))


@given(st.lists(st.floats(-1e6, 1e6).filter(lambda x: abs(x) > 1e-9), min_size=1, max_size=6))
def test_decimal_commas_read_like_points(tmp_path, values):
    values = [0.5, *values]
    lines = [f"c{row};{value!r}".replace(".", ",") for row, value in enumerate(values)]
    (tmp_path / "sheet.csv").write_text("\n".join(["class;size", *lines]))
    assert read_sheet(tmp_path / "sheet.csv").numbers[:, 0].tolist() == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "class;grams\na;1,250\nb;3,500\n",
            "row 2, column 'grams': '1,250' could be a decimal or a number of thousands",
        ),
        ("class,grams\na,1\nb,2\nc,heavy\n", "row 4, column 'grams': 'heavy' is not a number"),
        ("class,grams\na,1\nb,2\nc,inf\n", "row 4.*not a finite number"),
        ("class,grams\na,1\nb,2\nc,nan\n", "row 4.*not a finite number"),
        ("class,mass\na,1 g\nb,2 g\nc,3 kg\n", "row 4.*not in the same unit"),
        ("class,x\na,1\na,2\n", "duplicate class names: 'a'"),
        ("class,x,y\na,1,2\nb,0,0\n", "'b' is all zero"),
        ("class,x\na,1\n,2\n", "row 3 has no class name"),
        ("class,x,x\na,1,2\n", "more than one column named 'x'"),
        ("class,x\na,1\nb,2\nc,1,5\n", "row 4: 3 cells"),
        ('class,description\na,"open\nb,fine\n', "row 2.*quote"),
        ("a,1.5,2\nb,3,4\n", "not a header"),
        ("okapi\nzebra\n", "could be a header or a class"),
        ("class,x\na,1.5\nb,2\nTotal,3.5\n", "row 4 holds totals"),
        ("class,x\n", "no rows"),
        ("", "is empty"),
        ("class\nсобака\nкошка\n".encode("cp1251"), "not UTF-8"),  # noqa: RUF001
        ("class\ncafé\n".encode() + b"caf\xe9\n", "not UTF-8"),
        ("class\nsofa, couch\nlorry, truck\nhen\n", "row 2: 2 cells"),
    ],
)
def test_an_unclear_sheet_gets_a_message_that_names_the_cause(write, text, message):
    with pytest.raises(InputError, match=rf"table\.csv.*{message}"):
        read_sheet(write(text))


def test_ids_and_notes_do_not_become_attributes(tmp_path):
    header = ["class", "Taxon ID", "n", "notes", "latin", "legs", "weight"]
    write_rows(
        tmp_path / "s.csv", [header, *([f"c{n}", 7 * n, n, "ok", f"name{n}us", n % 3 + 1, n * n] for n in range(9))]
    )
    sheet = read_sheet(tmp_path / "s.csv", ignore=["Weight"])
    assert [column.kind for column in sheet.columns] == ["ignored"] * 4 + ["number", "ignored"]
    assert "ignored 'n' (a running number)" in sheet.reading()


def test_classes_described_in_words(write):
    assert read_sheet(write("My classes\n\nSpecies\n001.Sooty_Albatross\nCrow\n")).descriptions == [
        ["Sooty Albatross"],
        ["Crow"],
    ]
    assert read_sheet(write("class,description\na,one\nb,two\na,three\nc,\n")).descriptions == [
        ["one", "three"],
        ["two"],
        [],
    ]
    assert read_sheet(write("class,Description 1,Description 2\na,one,two\n")).descriptions == [["one", "two"]]
    assert read_sheet(write(json.dumps({"class": "a", "text": ["one", "two"]}), "s.jsonl")).descriptions == [
        ["one", "two"]
    ]


def test_a_later_sheet_is_matched_by_header(write):
    first = read_sheet(write("class,size,colour,notes\na,1,red,x\nb,2,red,y\n"))
    later = read_sheet(write("class,Colour,SIZE\nc,green,3\n"), like=first)
    assert (later.numbers.tolist(), later.categories) == ([[3]], [["green"]])
    with pytest.raises(InputError, match="no column 'size'"):
        read_sheet(write("class,colour\nc,green\n"), like=first)
    with pytest.raises(InputError, match="'legs' that the model was not trained with"):
        read_sheet(write("class,colour,size,legs\nc,green,3,4\n"), like=first)


def test_a_category_that_only_unseen_classes_have_changes_nothing(world):
    def fitted(colour):
        classes = {
            name: dict(zip("abcdef", vector, strict=True)) | {"colour": "rgb"[n % 3]}
            for n, (name, vector) in enumerate(world.classes.items())
        }
        classes["class 29"]["colour"] = colour
        return ZeroShotClassifier(classes).fit(world.X, world.y).remove_classes("class 29").predict_proba(world.X_test)

    assert np.array_equal(fitted("r"), fitted("amber"))


def test_cub_and_awa_files_load_as_published(write):
    write("1 001.Black_footed_Albatross\n2 002.Laysan_Albatross\n", "cub/CUB_200_2011/classes.txt")
    write("1 has_bill_shape::dagger\n2 has_size::small_(5_-_9_in)\n", "cub/attributes.txt")
    cub = read_sheet(write("0.0 2.5\n4.4 1.0\n", "cub/CUB_200_2011/attributes/class_attribute_labels_continuous.txt"))
    assert (cub.labels[1], cub.columns[0].header, cub.numbers[0, 1]) == (
        "002.Laysan_Albatross",
        "has_bill_shape::dagger",
        2.5,
    )
    names = write("     1\tantelope\n     2\tgrizzly+bear\n", "awa/classes.txt")
    write("     1\tblack\n     2\twhite\n", "awa/predicates.txt")
    awa = read_sheet(write("  -1.00   12.34\n  39.25    1.39\n", "awa/predicate-matrix-continuous.txt"))
    assert (awa.columns[1].header, awa.numbers.tolist()) == ("white", [[-1, 12.34], [39.25, 1.39]])
    assert read_sheet(names).descriptions == [["antelope"], ["grizzly bear"]]


def test_names_match_loosely_only_where_that_is_unambiguous():
    names = Names(["001.Sooty_Albatross", "Cat", "cat", "café", "007", "C++", "1.5", "002.Crow"])
    assert [names.find(name) for name in ("sooty albatross", "cat", "CAFE\u0301", 7, "C", "5", "003.Crow")] == [
        0,
        2,
        3,
    ] + [None] * 4
    with pytest.raises(InputError, match="could mean 'Cat', 'cat'"):
        names.find("CAT")


def test_data_tables_find_their_columns(write):
    texts = read_dataset(write("Export\n\nID;Text;Category\n1;hello, you;NA\n\n2;good day;007\n"))
    assert (texts.inputs.items, texts.labels, texts.place(1)[-5:]) == (
        ["hello, you", "good day"],
        ["NA", "007"],
        "row 6",
    )
    numbers = read_dataset(write("id,x,y,label,site\n1,1,2,a,p\n2,3,4.5,b,q\n"), Columns(group="site"))
    assert (numbers.inputs.items.tolist(), numbers.inputs.feature_names, numbers.groups) == (
        [[1, 2], [3, 4.5]],
        ["x", "y"],
        ["p", "q"],
    )
    photo = write(b"", "photos/a.JPG")
    assert read_dataset(write("file,class\nphotos\\a.JPG,a\n")).inputs.items == [photo]
    assert read_dataset(write('text\tlabel\n"Hi" he said\ta\n', "t.tsv")).inputs.items == ['"Hi" he said']


def test_parquet_shards_with_a_column_of_embeddings(tmp_path):
    for index in range(2):
        pd.DataFrame({"label": [index], "vector": [np.array([index, 2.5])]}).to_parquet(tmp_path / f"{index}.parquet")
    data = read_dataset(tmp_path)
    assert (data.inputs.items.tolist(), data.labels) == ([[0, 2.5], [1, 2.5]], ["0", "1"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("text,kind\nhello,aa\n", r"Columns\(label="),
        ("title,body,label\nhello,there,a\n", r"Columns\(input="),
        ("text,label\nhello,\nthere,\n", "Every label is blank"),
    ],
)
def test_an_unclear_data_table_gets_a_message(write, text, message):
    with pytest.raises(InputError, match=message):
        read_dataset(write(text))


def test_limits_refuse_before_reading_everything(write, monkeypatch):
    monkeypatch.setattr(limits, "CLASSES", 3)
    with pytest.raises(InputError, match="4 classes; the limit is 3"):
        read_sheet(write(CLEAN))
    monkeypatch.setattr(limits, "TABLE_CELLS", 10)
    with pytest.raises(InputError, match="cells or more; the limit is 10"):
        read_sheet(write(CLEAN))


@pytest.mark.parametrize("row", ["1,2,3\n", '"1","2","3"\n'])
def test_too_many_cells_are_refused_before_they_are_parsed(write, monkeypatch, row):
    monkeypatch.setattr(limits, "TABLE_CELLS", 600)
    assert len(read_dataset(write("text,label\n" + '"a, b, c, d",x\n' * 290)).inputs) == 290
    with pytest.raises(InputError, match="cells or more"):
        read_dataset(write("a,b,label\n" + row * 220 + '"an unclosed quote'))


def test_feature_files_are_never_unpickled_and_large_ones_are_mapped(tmp_path):
    np.savez(tmp_path / "objects.npz", features=np.ones((1, 2)), labels=np.array(["a"], object))
    with pytest.raises(InputError, match="dtype=str"):
        read_dataset(tmp_path / "objects.npz")
    features = np.zeros((2**13 + 1, 2**12), np.float32)
    features[-1, -2] = 3
    np.savez(tmp_path / "large.npz", labels=np.zeros(len(features)), features=features)
    items = read_dataset(tmp_path / "large.npz").inputs.items
    assert isinstance(items.base, np.memmap)
    assert items[-1, -3:].tolist() == [0, 3, 0]


def test_stripping_long_texts_takes_one_copy_of_them():
    texts = ["plain"] * 5000 + [f"{at} {'word ' * 200}" for at in range(40_000)]
    cells = np.array(texts, np.dtypes.StringDType())
    tracemalloc.start()
    table = Table.from_columns("t", [("text", cells)])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2 * sum(map(len, texts))
    assert table.text(0) == [text.strip() for text in texts]
