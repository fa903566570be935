"""Folders of documents and photos, mail, HTML and emoji."""

from email.message import EmailMessage
from pathlib import Path

import pytest
from worlds import read_rows, write_rows

from fieldguide import FieldguideWarning, InputError, ZeroShotClassifier, embed, read_dataset
from fieldguide.base import limits
from fieldguide.data import Columns, documents, markup
from fieldguide.data.inputs import Inputs
from fieldguide.encoders.pipeline import survey
from fieldguide.encoders.text.language import other_language
from fieldguide.encoders.text.plain import with_emoji_named
from fieldguide.encoders.text.readability import needs_other_script, unreadable_texts
from fieldguide.web.review.labels_file import Decision, LabelsFile
from fieldguide.web.review.pool import ReviewPool

HEAD = "<!DOCTYPE html>\n<html><head><title>Shop</title><style>p { color: red; and: the }</style></head>"


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{HEAD}<body><p>un<b>usual</b> &amp; late<p>again<script>go()</script>", "unusual & late\nagain"),
        ('<div hidden>a<style></style></div><i style="DISPLAY:none">b</i><!-- c -->d', "d"),
        ("<table><tr><td>a</td><td>b</td></tr></table>", "a\nb"),
        ("Dull.<br /><br />And <i>long</i>.", "Dull.\nAnd long."),
        ("😡😡", "enraged face enraged face"),
        ("I❤️it 👍🏽 🇩🇪 <b>&#128512;</b>", "I red heart it thumbs up Germany grinning face"),
    ],
)
def test_html_and_emoji_become_words(text, expected):
    assert with_emoji_named(markup.without_markup(text)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "my <div> is not centred",
        "<html> needs a lang attribute",
        "Adding <script>alert(1)</script> breaks it",
        "<details>File <stdin>, in <module></details>",
        "<p>Try `<style>a {}</style>`</p>",
        "if a < b or b<c and c>d",
        "Größe © 5 € ┌─┐ my_name 你好",
    ],
)
def test_prose_and_code_stay_as_they_are(text):
    assert with_emoji_named(markup.without_markup(text)) == text


def test_readability_and_language_go_by_the_visible_text():
    assert unreadable_texts(None, ["😡", f"{HEAD}<img src=a.png>"]) == {1: "the HTML has no visible text"}
    assert needs_other_script(f"{HEAD}<p>我的卡丢了😡😡😡</p>")
    assert needs_other_script("<p>&#25105;&#30340;&#21345;</p>")
    assert other_language([f"{HEAD}<p>Die Mannschaft hat das Spiel in der letzten Minute gewonnen</p>"]) == "de"


def test_html_is_parsed_once_and_not_at_all_when_cached(encoder, monkeypatch):
    parsed, visible_text = [], markup.visible_text
    monkeypatch.setattr(markup, "visible_text", lambda html: parsed.append(html) or visible_text(html))
    good, empty, foreign = "<p>my café&nbsp;car</p>", "<p><img src=a.png></p>", "<p>我的卡丢了</p>"
    assert not needs_other_script(good)
    for expected in ([good, empty, foreign], [empty, foreign]):
        with pytest.warns(FieldguideWarning, match="no visible text"):
            encoded = embed([good, empty, foreign, empty], encoder("sentence"))
        assert sorted(encoded.unreadable) == [1, 2, 3]
        assert "Chinese script" in encoded.unreadable[2]
        assert sorted(parsed) == sorted(expected)
        parsed.clear()
    assert survey(encoded.made_by[0], Inputs("texts", [good, empty, foreign, empty]))[1] == encoded.unreadable


def test_each_document_is_one_input():
    mail = EmailMessage()
    mail["Subject"], mail["From"] = "Café", "ann@example.com"
    mail.set_content("See the other part.")
    mail.add_alternative("<p>très <b>cher</b></p>", subtype="html", charset="latin-1", cte="base64")
    mail.add_attachment("a secret", filename="a.txt")
    write({
        "d/a/1.TXT": "one\r\n\r\ntwo é\r\n".encode("utf-16"),
        "d/a/2.md": "# Title",
        "d/b/3.html": f"{HEAD}<p>page",
        "d/b/4.eml": mail.as_bytes(),
        "d/b/5.eml": "Subject: Hi\n\nnaïve",
        "d/b/6.eml": "Content-Type: text/plain; charset=none\n\nx",
    })  # fmt: skip
    data = read_dataset("d")
    assert data.inputs.items == ["one\n\ntwo é", "# Title", "page", "Café\ntrès cher", "Hi\nnaïve", ""]
    assert (data.labels, data.place(5), list(data.inputs.unreadable)) == (list("aabbbb"), str(Path("d/b/6.eml")), [5])
    assert read_dataset("d/b/3.html", labelled=False).inputs.items == ["page"]
    write_rows("d/list.csv", [["path", "label"], ["a/2.md", "x"], ["a/gone.md", "y"]])
    listed = read_dataset("d/list.csv").inputs
    assert (listed.items[0], listed.unreadable) == ("# Title", {1: "no such file or directory"})


def test_documents_past_a_limit_are_not_read(monkeypatch):
    write({"d/1.txt": "short", "d/2.txt": "much too long"})
    monkeypatch.setattr(documents, "LARGEST_DOCUMENT", 10)
    assert "13 bytes; the limit is 10" in read_dataset("d", labelled=False).inputs.unreadable[1]
    monkeypatch.setattr(limits, "LOADED_BYTES", 15)
    with pytest.raises(InputError, match="documents of d have 18 bytes"):
        read_dataset("d", labelled=False)


def test_files_that_are_left_out_are_counted():
    write(dict.fromkeys(["d/1.jpg", "d/1.txt", "d/classes.txt", "d/2.NEF", "d/Thumbs.db", "raw/1.cr2"], "x"))
    with pytest.warns(FieldguideWarning, match=r"left out 3 files .* as images \(2 .txt, 1 .nef\)"):
        assert read_dataset("d", labelled=False).names == [Path("d/1.jpg")]
    with pytest.warns(FieldguideWarning, match="as texts"):
        assert len(read_dataset("d", Columns(kind="texts"), labelled=False).names) == 2
    with pytest.raises(InputError, match=r"no images or documents, only 1 \.cr2"):
        read_dataset("raw")


def test_a_metadata_table_gives_a_folders_labels():
    write(dict.fromkeys(["d/x/1.jpg", "d/x/2.jpg", "d/y/3.jpg"], "x"))
    rows = [["file_name", "text", "label"], ["x/1.jpg", "a cat on a mat", "cat"], ["y/3.jpg", "a dog in fog", "dog"]]
    write_rows("d/metadata.csv", rows)
    with pytest.warns(FieldguideWarning, match=r"left out 1 file not listed in metadata\.csv"):
        data = read_dataset("d")
    assert (data.inputs.items, data.labels) == ([Path("d/x/1.jpg"), Path("d/y/3.jpg")], ["cat", "dog"])
    write_rows("d/metadata.csv", [row[:2] for row in rows])
    with pytest.warns(FieldguideWarning, match="1 .csv"):
        assert read_dataset("d").labels == ["x", "x", "y"]


def test_results_name_the_documents(cli, encoder):
    classifier = ZeroShotClassifier(["buy car", "fix phone"], encoder=encoder("sentence")).fit([])
    classifier.save("m.fg")
    write({"d/1.txt": "please\nbuy a car", "d/2.html": "<p>fix my phone</p>", "d/3.md": "", "out/empty": ""})
    cli("predict", "m.fg", "d", "--sort-into", "sorted", "-o", "out.csv")
    assert [row[0] for row in read_rows("out.csv")[1:]] == [str(path) for path in sorted(Path("d").iterdir())]
    assert sorted(path.as_posix() for path in Path("sorted").glob("*/*")) == [
        f"sorted/{name}" for name in ("buy car/1.txt", "fix phone/2.html", "unreadable/3.md")
    ]
    assert "no files to copy" in cli.refuses("predict", "m.fg", "d/1.txt", "--sort-into", "sorted")
    cli("suggest", "m.fg", "d", "-o", "out/next.csv")
    assert sorted(row[0] for row in read_rows("out/next.csv")[1:]) == ["../d/1.txt", "../d/2.html"]
    assert "fix my phone" in read_dataset("out/next.csv", labelled=False).inputs.items

    data = read_dataset("d", labelled=False)
    pool = ReviewPool(data, classifier.predictor_.inputs.encoded_as_far_as_readable(data))
    LabelsFile(Path("labels.csv"), pool).update({int(pool.keys[0]): Decision("buy car")})
    assert read_rows("labels.csv")[1][-1] == str(Path("d/1.txt"))
    assert read_dataset("labels.csv").inputs.items == data.inputs.items[:1]
