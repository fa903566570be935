import html
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from worlds import World, write_rows, write_squares

from fieldguide import ZeroShotClassifier, evaluate, write_report

EVIL = "<script>document.title='hacked'</script>"
# Clicks a heading twice, and leaves what it then sees in the page.
PROBE = """<script>
const heading = document.querySelectorAll("#classes th")[0];
const names = () => [...document.querySelectorAll("#classes tbody tr")].map(r => r.cells[0].textContent);
heading.click(); const rising = names(); heading.click();
document.body.dataset.seen = [rising.length, rising.at(-1), names()[0], [...document.images].length].join("|");
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on the PATH")
def test_the_page_sorts_in_a_browser_and_names_stay_text(tmp_path):
    world = World(seen=800, unseen=199, samples=2, attributes=12)
    classifier = ZeroShotClassifier(world.classes | {EVIL: world.descriptors[0] + 0.01}).fit(world.X, world.y)
    write_report(world.score(classifier), tmp_path / "report.html", title=EVIL)
    page = (tmp_path / "report.html").read_text()
    assert len(page) < 400_000
    assert not re.search(r"(src|href)=\"(?!data:)", page)
    (tmp_path / "report.html").write_text(page.replace("</body>", f"{PROBE}</body>"))
    quiet = "--disable-gpu --disable-quic --no-first-run --disable-background-networking"
    quiet += " --disable-component-update --disable-sync"
    command = [
        "chromium",
        "--headless",
        *quiet.split(),
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")
    dom = subprocess.run(
        [*command, "--dump-dom", (tmp_path / "report.html").as_uri()],
        capture_output=True,
        text=True,
        check=True,
        timeout=90,
    ).stdout
    assert 'data-seen="1000|class 998|class 998|3"' in dom
    assert "<title>hacked" not in dom
    assert '</td><td class="words">class 0</td>' in dom
    assert "<tr><td>&lt;script&gt;" in dom


def test_precision_recall_and_coverage_are_what_they_say(world):
    classifier = world.fit("eszsl")
    result, predicted = world.score(classifier), classifier.predict(world.X_test)
    right, sure = predicted == world.y_test, classifier.predict_proba(world.X_test).max(1) >= 0.7
    for row in result.per_class():
        assert row["recall"] == pytest.approx(right[world.y_test == row["label"]].mean())
        assert row["precision"] == (
            pytest.approx(right[predicted == row["label"]].mean()) if row["predicted"] else None
        )
    assert (result.accuracy, *result.coverage(0.7)) == pytest.approx((right.mean(), sure.mean(), right[sure].mean()))


def test_coverage_counts_a_label_for_a_stranger_as_wrong(checked):
    y = checked.classifier.predict(checked.X).astype(object)
    y[::3] = "(none)"
    labels = checked.classifier.classify(checked.X, min_confidence=0.7).label
    is_given = labels.astype(bool)
    expected = is_given.mean(), (labels == y)[is_given].mean()
    assert evaluate(checked.classifier, checked.X, y).coverage(0.7) == pytest.approx(expected)


def test_the_most_confident_mistakes_come_first_with_their_names_unless_left_out(cli):
    write_squares()
    cli("train", "train", "--classes", "squares.csv", "--encoder", "pixels", "-o", "m.fg")
    shutil.copy("test/red top/0.png", "<b>.png")
    rows = [("test/red left/0.png", "green top"), ("test/red top/1.png", ""), ("<b>.png", "grey left")]
    write_rows("wrong.csv", [("image", "label"), *rows, ("test/red top/2.png", "grey left")])
    predictions = cli.json("predict", "m.fg", "wrong.csv")["predictions"]
    expected = sorted(predictions[:1] + predictions[2:], key=lambda row: -row["confidence"])
    assert expected[0] != predictions[0]
    cli("evaluate", "m.fg", "wrong.csv", "--report", "report.html")
    page = Path("report.html").read_text()
    assert re.findall(r"Confidence ([\d.]+%), <bdi>wrong.csv, row \d, (.*)</bdi>", page) == [
        (f"{row['confidence']:.1%}", html.escape(row["input"])) for row in expected
    ]
    assert "<bdi>red top</bdi>&nbsp;(2)" in page
    assert "data:image/jpeg" in page
    cli("evaluate", "m.fg", "wrong.csv", "--report", "report.html", "--no-examples")
    page = Path("report.html").read_text()
    assert "<bdi>grey left</bdi> taken for <bdi>red top</bdi>" in page
    assert not re.search(r"\.png|data:image/jpeg", page)


def test_evaluate_shows_what_applies_and_the_weakest_classes(cli):
    X = np.repeat(np.eye(3), 9, axis=0) + np.random.default_rng(0).normal(0, 0.05, (27, 3))
    ZeroShotClassifier().fit(X, np.repeat(["a", "b\x1b", "c"], 9)).save("m.fg")
    np.savez("test.npz", features=np.eye(3)[[0, 0, 1, 1, 1, 1, 2]], labels=[*"aaaaa", "b\x1b", "c"])
    lines = [line.split() for line in cli("evaluate", "m.fg", "test.npz", "--report", "r.html").splitlines()]
    assert [line[:2] for line in lines[1:3]] == [["accuracy", "57.1"], ["class_average", "80.0"]]
    assert lines[-2:] == [["b\\x1b", "1", "100.0", "25.0"], ["a", "5", "40.0", "100.0", "b\\x1b", "(3)"]]
    assert "seen" not in cli.out + Path("r.html").read_text()
    assert cli.json("evaluate", "m.fg", "test.npz")["zsl"] is None


def test_figures_that_the_samples_cannot_give_are_left_out(trained):
    assert "harmonic" in trained("evaluate", "model.fg", "test.npz")
    names = [line.split()[0] for line in trained("evaluate", "model.fg", "train.npz").splitlines()[1:3]]
    assert names == ["seen", "accuracy"]
