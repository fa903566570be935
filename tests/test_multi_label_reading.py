"""Several labels, as people write them."""

import json

import numpy as np
import pandas as pd
import pyarrow
import pytest
from pyarrow import parquet
from worlds import write_rows

from fieldguide import InputError, ZeroShotClassifier, read_dataset
from fieldguide.data import Columns
from fieldguide.data.label_sets import label_sets, true_marks
from fieldguide.data.npz import write_features

CLASSES = ["card", "lost", "pin"]
LISTS = [["card"], ["card", "lost"], [], ["lost"], ["pin"], ["lost", "pin"]]
MARKS = np.array([[int(label in own) for label in CLASSES] for own in LISTS])
X = np.random.default_rng(0).normal(size=(len(LISTS), 4))


def frame(**columns):
    return pd.DataFrame(X, columns=list("pqrs")).assign(**columns)


def cells(write, header="labels"):
    return lambda: frame(**{header: list(map(write, LISTS))}).to_csv("d.csv", index=False)


def marked(yes, no):
    return lambda: frame(**dict(zip(CLASSES, np.where(MARKS.T, yes, no), strict=True))).to_csv("d.csv", index=False)


def hugging_face(feature):
    table = pyarrow.Table.from_pandas(frame(labels=[np.flatnonzero(row) for row in MARKS]))
    metadata = {"huggingface": json.dumps({"info": {"features": {"labels": feature}}})}
    parquet.write_table(table.replace_schema_metadata(metadata), "d.parquet")


NAMES = {"_type": "ClassLabel", "names": CLASSES}
FORMS = {
    "semicolon": cells(lambda own: "; ".join(own) or "(none)"),
    "bar": cells(lambda own: "|".join(own) or "(None)"),
    "comma": cells(lambda own: ", ".join(own) or "(none)"),
    "tags": cells(lambda own: ";".join(own) or "(none)", "tags"),
    "python": cells(str),
    "numpy": cells(lambda own: str(np.array(own))),
    "label studio": cells(lambda own: json.dumps({"choices": own})),
    "jsonl": lambda: frame(labels=LISTS).to_json("d.jsonl", orient="records", lines=True),
    "parquet": lambda: frame(labels=LISTS).to_parquet("d.parquet"),
    "lists of marks": lambda: frame(labels=list(MARKS)).to_parquet("d.parquet"),
    "class numbers": lambda: hugging_face({"_type": "Sequence", "feature": NAMES}),
    "older class numbers": lambda: hugging_face([NAMES]),
    "0 and 1": marked("1", "0"),
    "exponents": marked("1.00E+00", "0.00E+00"),
    "yes and no": marked("Yes", "no"),
    "x": marked("x", ""),
    "npz": lambda: np.savez("d.npz", features=X, labels=MARKS),
    "named npz": lambda: np.savez("d.npz", features=X, labels=MARKS[:, ::-1], classes=CLASSES[::-1]),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_marks_and_is_refused_by_an_ordinary_model(form, tmp_path):
    FORMS[form]()
    data = read_dataset(next(tmp_path.glob("d.*")).name)
    assert true_marks(data, CLASSES).tolist() == MARKS.tolist()
    assert sorted(label_sets(data.labels, len(X), None, str).labels or CLASSES) == CLASSES
    write_features("again.npz", data.inputs, labels=data.labels)
    assert true_marks(read_dataset("again.npz"), CLASSES).tolist() == MARKS.tolist()
    row = "" if form in ("npz", "lists of marks") else r"row \d: '\w+', '\w+' are "
    for classes in (None, dict.fromkeys(CLASSES)):
        with pytest.raises(InputError, match=f"{row}.*--multi-label"):
            ZeroShotClassifier(classes).fit(data)


def test_among_written_zeros_a_blank_is_unknown_and_so_is_a_class_without_a_column():
    rows = [["one two three", 1, ""], ["four five six", "", ""], ["and so on", 0, 0]]
    write_rows("d.csv", [["text", "card", "lost"], *rows])
    data = read_dataset("d.csv")
    assert (true_marks(data, CLASSES).tolist(), data.unlabelled) == ([[1, -1, -1], [0, 0, -1]], ["d.csv, row 3"])
    assert true_marks(read_dataset("d.csv", Columns(classes=["card"])), ["card"]).tolist() == [[1], [0]]
    assert read_dataset("d.csv", labelled=None).labels[0] == {"card": True}
    write_rows("d.csv", [["text", "card", "lost"], *rows, ["one more row", "maybe", 1]])
    with pytest.raises(InputError, match="row 5, column 'card': 'maybe' is not 0 or 1"):
        read_dataset("d.csv", Columns(classes=CLASSES))


def test_one_hot_columns_still_serve_an_ordinary_model():
    frame(card=[1, 1, 0, 0, 0, 0], lost=[0, 0, 1, 1, 1, 0]).to_csv("d.csv", index=False)
    with pytest.warns(match="Skipped 1 without a label: d.csv, row 7"):
        assert ZeroShotClassifier().fit(read_dataset("d.csv")).classes_.tolist() == ["card", "lost"]


def test_the_label_column_is_found_by_the_names_in_its_cells_which_may_hold_a_separator():
    classes = ["lost, stolen", "pin"]
    written = ["lost, stolen, pin", "['pin', 'lost, stolen']", "pin|lost, stolen", "(none)", "(none)", "[]"]
    frame(about=written).to_csv("d.csv", index=False)
    assert true_marks(read_dataset("d.csv", Columns(classes=classes)), classes).tolist() == [[1, 1]] * 3 + [[0, 0]] * 3


def test_without_classes_a_second_separator_counts_only_between_labels():
    assert label_sets(["a;b", "a, b", "x, y"], 3, None, str).labels == ["a", "b", "x, y"]
    frame(labels=[["x, y"]] * 6).to_parquet("d.parquet")
    assert label_sets(read_dataset("d.parquet").labels, 6, None, str).labels == ["x, y"]


def test_a_matrix_must_fit_its_classes():
    np.savez("d.npz", features=X, labels=MARKS, classes=CLASSES[:2])
    with pytest.raises(InputError, match="3 columns of labels but 2 classes"):
        read_dataset("d.npz")
    np.savez("d.npz", features=X, labels=2 * MARKS, classes=CLASSES)
    with pytest.raises(InputError, match="not only 0, 1 and NaN"):
        read_dataset("d.npz")
