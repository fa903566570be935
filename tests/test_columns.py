"""Which columns of a table become the inputs and the labels."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet
from worlds import read_rows, write_rows

from fieldguide import FieldguideWarning, InputError, ZeroShotClassifier, read_dataset
from fieldguide.data import Columns
from fieldguide.distributed.shards import cut

ROWS = range(24)
CELLS = {
    "prose": [f"please fix my car {row}" for row in ROWS],
    "title": [f"Car is broken {row}" for row in ROWS],
    "chinese": [f"我的银行卡一直没有收到{row}" for row in ROWS],
    "html": [f"<p>Late{row}</p>" for row in ROWS],
    "sparse": [f"not sure of this {row}" if row % 4 == 0 else "" for row in ROWS],
    "person": [f"Mary Ann {'Lee' + 'e' * row}" for row in ROWS],
    "file": [f"a_{row}.txt" for row in ROWS],
    "photo": [f"{row}.jpg" for row in ROWS],
    "lost": [f"gone/{row}.jpg" for row in ROWS],
    "code": [f"ISIC_{row:04}" for row in ROWS],
    "time": [f"2026-01-02T10:{row:02}:00Z" for row in ROWS],
    "json": [json.dumps({"seen": "by a bot in the night", "row": row}) for row in ROWS],
    "site": ["torso", "head"] * 12,
    "team": ["cards and other payments", "loans and other debts"] * 12,
    "thread": [f"what is wrong with {row // 4}" for row in ROWS],
    "size": [row * row / 2 for row in ROWS],
    "grams": [f"{row}mg" for row in ROWS],
    "stars": [1, 2, 3] * 8,
    "label": ["aa", "bb", "bb"] * 8,
}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("0.jpg").touch()


def table(layout, name="d.csv", header=True):
    """From words such as `body=prose`, or `prose` for a column that is headed so."""
    headers, kinds = zip(*((word.split("=")[0], word.split("=")[-1]) for word in layout.split()), strict=True)
    write_rows(name, [headers] * header + list(zip(*map(CELLS.get, kinds), strict=True)))
    return name


def used(data):
    return " ".join(data.header[at] for at in data.used_columns)


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        ("title text=prose", "title text"),
        ("subject=title comment=prose stars", "subject comment"),
        ("filename=file content=prose", "content"),
        ("name=person body=prose", "body"),
        ("name=person chinese html", "chinese html"),
        ("prose site team code time json lost", "prose"),
        ("prose notes=sparse", "prose"),
        ("title body=sparse", "title body"),
        ("question=thread answer=prose", "question answer"),
        ("text=person site", "text"),
        ("id=code product=person", "product"),
        ("image_id=photo site stars", "image_id"),
        ("filename=lost time size grams", None),
        ("code time size grams", "size grams"),
        ("image_id=code site", None),
        ("image=code", None),
        ("photo caption=prose", None),
        ("thread prose", None),
        ("name=person size", None),
        ("site a=size b=size c=size d=size", None),
        ("prose a=size b=size c=size d=size", None),
    ],
)
def test_the_inputs_are_told_by_what_the_columns_hold(layout, expected):
    name = table(f"{layout} label")
    if expected is None:
        with pytest.raises(InputError, match=r"d.csv: which of '.* is the input\? .*Columns\(input="):
            read_dataset(name)
    else:
        assert used(read_dataset(name)) == used(read_dataset(name, labelled=False)) == expected


@pytest.mark.parametrize("layout", ["title body=prose", "Issue_Title=title text=prose", "cause=title Effect=prose"])
@pytest.mark.parametrize("rows", [1, 24])
def test_the_order_of_the_columns_does_not_change_the_joined_text(layout, rows):
    for words in (layout.split(), layout.split()[::-1]):
        write_rows("d.csv", read_rows(table(" ".join(words)))[: 1 + rows])
        assert read_dataset("d.csv", labelled=False).inputs.items[0] == "Car is broken 0\nplease fix my car 0"


def test_a_models_kind_or_the_caller_settles_the_question():
    name = table("photo title prose")
    assert used(read_dataset(name, Columns(kind="images"), labelled=False)) == "photo"
    assert used(read_dataset(name, Columns(kind="texts"), labelled=False)) == "title prose"
    assert used(read_dataset(name, Columns(input="prose"), labelled=False)) == "prose"
    both = read_dataset(name, Columns(input=["prose", "title"]), labelled=False)
    assert both.inputs.items[0] == "please fix my car 0\nCar is broken 0"
    with pytest.raises(InputError, match="one column of files"):
        read_dataset(name, Columns(input=["photo", "title"]), labelled=False)
    write_rows(name, [["body"], ["I cannot open shot.png"]])
    assert read_dataset(name, Columns(kind="texts"), labelled=False).inputs.kind == "texts"


def test_label_studios_export_needs_no_option():
    layout = "annotation_id=size annotator=stars created_at=time id=size lead_time=size mood=label text=prose"
    data = read_dataset(table(f"{layout} updated_at=time"))
    assert (used(data), data.labels) == ("text", CELLS["label"])
    write_rows("d.csv", [["text", "label"], ["hello there", json.dumps({"choices": ["aa", "bb"]})]])
    with pytest.raises(InputError, match="'aa', 'bb' are several labels"):
        ZeroShotClassifier().fit(read_dataset("d.csv"))
    for layout in ("prose stars", "prose stars site", "prose site mood=label"):
        with pytest.raises(InputError, match="holds the labels"):
            read_dataset(table(layout))


@pytest.mark.parametrize("layout", ["prose", "prose label", "label photo", "size grams label", "code title"])
def test_a_table_without_a_header_keeps_its_first_row(layout):
    labelled = "label" in layout
    without, headed = (read_dataset(table(layout, header=each), labelled=labelled) for each in (False, True))
    assert (without.header[0], headed.header[0]) == ("column 1", layout.split()[0])
    assert (np.asarray(without.inputs.items).tolist(), without.labels) == (
        np.asarray(headed.inputs.items).tolist(),
        headed.labels,
    )


@pytest.mark.parametrize(
    ("header", "layout"), [(["0"], "prose"), (["0", "1"], "size stars"), (["When", "How did we do?"], "time prose")]
)
def test_an_odd_header_stays_one(header, layout):
    write_rows("d.csv", [header, *read_rows(table(layout, header=False))])
    assert read_dataset("d.csv", labelled=False).header == header


def test_an_unclear_first_row_gets_a_question():
    write_rows("d.csv", [["How did we do?", "Team"], *read_rows(table("prose label", header=False))])
    with pytest.raises(InputError, match="is the first row, 'How did we do"):
        read_dataset("d.csv")
    assert read_dataset("d.csv", Columns(label="Team")).labels == CELLS["label"]
    for text in ("my card is lost\nwell then, where is it\n", "my card is lost, I fear\nwhere is it now\n"):
        Path("d.csv").write_text(text)
        with pytest.raises(InputError, match="has no header, and its rows have different"):
            read_dataset("d.csv", labelled=False)


@pytest.mark.parametrize("title", ["Tickets of last week\n\n", "# Source: shop\n# Week: 3\n"])
def test_a_title_above_a_single_column_is_no_input(title):
    Path("d.csv").write_text(f"{title}text\nmy card is lost\nquestion\n")
    assert read_dataset("d.csv", labelled=False).inputs.items == ["my card is lost", "question"]


def test_a_gap_below_a_short_title_is_no_input_but_one_between_inputs_is():
    Path("d.csv").write_text("Weekly report\n\nmy card is lost\n\nwhere is it now\n")
    assert read_dataset("d.csv", labelled=False).inputs.items == ["my card is lost", "", "where is it now"]


def test_a_long_title_without_a_header_is_pointed_out():
    Path("d.csv").write_text("All the tickets of last week\n\nmy card is lost\nwhere is it now\n")
    with pytest.warns(match="row 1 stands apart like a title"):
        assert len(read_dataset("d.csv", labelled=False).inputs) == 4


def test_json_may_be_an_array_or_lines():
    records = [{"id": 1, "text": "one"}, {"id": 2, "text": "two"}]
    for content in (json.dumps(records, indent=2), "\n".join(map(json.dumps, records)), '["one", "two"]'):
        Path("d.json").write_text(content)
        assert read_dataset("d.json", labelled=False).inputs.items == ["one", "two"]
    for content, message in (('{"text": {"0": "one"}}', "not a JSON array"), ('[{"text": ', "not valid JSON.*line 1")):
        Path("d.json").write_text(content)
        with pytest.raises(InputError, match=message):
            read_dataset("d.json", labelled=False)


def test_hugging_face_class_numbers_take_their_names():
    features = {"text": {"dtype": "string", "_type": "Value"}, "label": {"names": ["no", "ok"], "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    parquet.write_table(pa.table({"text": CELLS["prose"][:3], "label": [1, -1, 0]}, metadata=metadata), "0.parquet")
    Path("0.jpg").unlink()
    for path in ("0.parquet", "."):
        data = read_dataset(path)
        assert (data.labels, len(data.unlabelled)) == (["ok", "no"], 1)


def test_every_shard_is_read_by_the_columns_of_the_first():
    class Here:
        def map(self, function, jobs):
            return (function(*job) for job in jobs)

    Path("shards").mkdir()
    for name, titles in (("0", CELLS["title"]), ("1", ["Help"] * 24)):
        parquet.write_table(pa.table({"title": titles, "body": CELLS["prose"]}), f"shards/{name}.parquet")
    shards, parts = cut(Here(), "shards", Columns(), labelled=False)
    assert shards[1]().items[0] == "Help\nplease fix my car 0"
    assert [parts[1].table.values(at)[0] for at in parts[1].kept_columns] == ["Help", "please fix my car 0"]


def test_the_commands_say_which_columns_they_read_and_keep_them(cli, encoder):
    name = table("id=code title prose label")
    assert cli.json("train", name, "--encoder", encoder("sentence"), "-o", "m.fg")["classes"] == ["aa", "bb"]
    assert "texts from 'title', 'prose'; labels from 'label'; not inputs: 'id'" in cli.err
    cli("predict", "m.fg", name, "--input-column", "prose", "--input-column", "title", "-o", "out.csv")
    assert "texts from 'prose', 'title'" in cli.err
    assert [row[7:] for row in read_rows("out.csv")[1:]] == read_rows(name)[1:]
    as_given = read_dataset(name, Columns(input=["prose", "title"]))
    assert read_dataset("out.csv", labelled=False).inputs.items == as_given.inputs.items
    assert "with --input-column" in cli.refuses("predict", "m.fg", table("code site"))


@pytest.mark.parametrize("first", [("d.csv",), ("--classes", "c.txt", "--unlabelled", "d.csv")])
def test_a_model_reads_the_columns_that_it_was_trained_on(cli, encoder, first):
    Path("c.txt").write_text("red\nblue")
    table("title prose" if "--classes" in first else "title prose label")
    cli("train", *first, "--input-column", "prose", "--encoder", encoder("sentence"), "-o", "m.fg")
    for layout, read in (("Prose=prose title", "Prose"), ("title size", "title")):
        cli("predict", "m.fg", table(layout))
        assert f"texts from '{read}';" in cli.err


def test_labels_that_become_classes_are_looked_over():
    X = np.random.default_rng(0).normal(size=(12, 3))
    with pytest.raises(InputError, match="Sample 2: 'joy', 'fear' are several labels"):
        ZeroShotClassifier().fit(X, ["joy", "fear", "joy;fear"] * 4)
    with pytest.warns(FieldguideWarning, match="'joy' and 'Joy' became two classes"):
        ZeroShotClassifier().fit(X + np.arange(12)[:, None] % 3 * 9, ["joy", "fear", "Joy"] * 4)


@pytest.mark.parametrize(("header", "expected"), [("when_id", "abc"), ("decided_at", "bbc")])
def test_the_majority_wins_and_then_the_last_but_in_a_labels_file_only_the_last(header, expected):
    votes = [(0, "a"), (1, "a"), (0, "a"), (2, "a"), (1, "b"), (0, "b"), (2, "c"), (2, "a"), (2, "c"), (2, "b")]
    votes += [(2, "c")] * (header == "decided_at")
    write_rows("d.csv", [["x", "z", "label", header], *([x, x * x, label, ""] for x, label in votes)])
    with pytest.warns(FieldguideWarning, match="appear again under another label"):
        model = ZeroShotClassifier(dict.fromkeys("abc")).partial_fit(read_dataset("d.csv")).model_
    keys = read_dataset("d.csv").inputs.fingerprints()[[0, 1, 3]]
    assert "".join(model.registry.labels(model.index.table_rows[model.index.find(keys)])) == expected
