"""What to label next, and which labels are wrong."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_words import COLOURS, sentences
from worlds import METHODS, SharedWorld, World, read_rows, write_rows, write_squares

import fieldguide
from fieldguide import FieldguideWarning, InputError, ZeroShotClassifier
from fieldguide.inspection import audit, suggestion


@pytest.fixture(scope="module")
def fitted(world):
    return world.fit()


def test_suggestions_from_a_cold_start_teach_more_than_random_labels(monkeypatch):
    world = SharedWorld(monkeypatch)
    (X, y), test = world.draw(range(30), 30), world.draw(range(30), 60)
    classifier = world.classifier().fit([]).adapt(X)
    for _ in range(3):
        rows = classifier.suggest(X, 20)
        assert classifier.partial_fit(X[rows], y[rows]).changes_.new == 20
    rows = world.rng.permutation(len(y))[:120]
    assert classifier.score(*test) > world.classifier().fit(X[rows], y[rows]).score(*test)


@pytest.mark.parametrize("candidates", [4096, 400])
def test_suggestions_reach_rare_classes_and_clusters_of_strangers(candidates, monkeypatch):
    monkeypatch.setattr(suggestion, "CANDIDATES", candidates)
    world = World(noise=0.3)
    X, y = world.draw([*range(8), 28, 29], [100] * 8 + [8, 8])
    X = np.vstack([X, world.rng.normal(size=48) + 0.3 * world.rng.normal(size=(8, 48))])
    assert {"class 28", "class 29", "stranger"} <= set(np.append(y, ["stranger"] * 8)[world.fit().suggest(X, 10)])


@given(st.integers(1, 60), st.integers(1, 30))
def test_suggestions_are_distinct_and_never_learned_rows_or_copies(world, fitted, count, step):
    new = world.X_test[:40]
    X = np.vstack([world.X[:30], world.X[:30] + 1e-4, new, new, new + 1e-4])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(suggestion, "STEP", step)
        rows = fitted.suggest(X, count)
    assert rows.min() >= 60
    assert len(set((rows - 60) % 40)) == len(rows) == min(count, 40)


def test_suggest_works_before_the_model_can_predict_and_checks_its_count(world):
    waiting, (X, y) = (
        ZeroShotClassifier(world.classes).partial_fit(*World().draw([0], 2)),
        World(noise=0.2).draw(range(1, 11), 20),
    )
    assert len(set(y[waiting.suggest(X, 10)])) == 10
    assert waiting.suggest([], 3).tolist() == []
    with pytest.raises(InputError, match="at least 1"):
        waiting.suggest(world.X_test, 0)


def filled_in(path, label_of):
    header, *rows = read_rows(path)
    write_rows(path, [header, *([row[0], label_of(row[0]), *row[2:]] for row in rows)])


def test_a_filled_in_table_of_features_goes_straight_to_learn(trained, world):
    first = trained.json("suggest", "model.fg", "test.npz", "-n", 9, "-o", "ask.csv")["suggestions"]
    filled_in("ask.csv", lambda row: world.y_test[int(row)] if int(row) != first[0]["row"] else "")
    result = trained.json("learn", "model.fg", "ask.csv")
    assert (result["new"], result["unlabelled"], trained.json("learn", "model.fg", "test.npz")["known"]) == (8, 1, 8)
    assert "may hold labels" in trained.refuses("suggest", "model.fg", "test.npz", "-o", "ask.csv")
    assert trained("suggest", "model.fg", "test.npz") == ""
    assert "Only 0 inputs" in trained.err


def test_so_does_one_of_photos_in_another_folder(cli):
    write_squares(copies=3)
    cli("train", "train", "--classes", "squares.csv", "--encoder", "pixels", "-o", "m.fg")
    Path("work").mkdir()
    cli("suggest", "m.fg", "test", "train", "-n", 5, "-o", "work/ask.csv")
    filled_in("work/ask.csv", lambda path: Path(path).parent.name)
    assert read_rows("work/ask.csv")[1][0].startswith("../test/")
    assert cli.json("learn", "m.fg", "work/ask.csv")["new"] == 5


def test_and_one_of_texts_that_look_like_formulas(cli, encoder):
    texts = {"@help buy a car": "buy car", "=fix my phone": "-fix", 'the "red"\ncar, now': "buy car"}
    ZeroShotClassifier(["buy car", "-fix"], encoder=encoder("sentence")).fit([]).save("m.fg")
    pd.DataFrame({"text": list(texts), "label": list(texts.values())}).to_csv("pool.csv", index=False)
    cli("suggest", "m.fg", "pool.csv", "-o", "ask.csv")
    assert "'=fix my phone" in Path("ask.csv").read_text()
    filled_in("ask.csv", lambda text: texts[text.lstrip("'")].replace("-", "'-"))
    cli("learn", "m.fg", "ask.csv")
    assert cli.json("learn", "m.fg", "pool.csv")["known"] == 3


def test_rows_of_embedded_texts_come_back_as_those_texts_with_their_words(cli, encoder):
    texts, y = sentences(12)
    ZeroShotClassifier(COLOURS, encoder=encoder("sentence")).fit([]).save("m.fg")
    pd.DataFrame({"text": texts, "label": y}).to_csv("pool.csv", index=False)
    cli("embed", "pool.csv", "--encoder", encoder("sentence"), "-o", "pool.npz")
    Path("work").mkdir()
    cli("suggest", "m.fg", "pool.npz", "--random", "-n", 5, "-o", "work/ask.csv")
    filled_in("work/ask.csv", lambda row: y[int(row)])
    cli("check", "m.fg", "work/ask.csv")
    rows = np.array([int(row[0]) for row in read_rows("work/ask.csv")[1:]])
    words = fieldguide.read_dataset("pool.npz").inputs.words[rows].packed()
    assert np.array_equal(fieldguide.load("m.fg").model_.check.words.values, words.values)
    assert cli.json("learn", "m.fg", "pool.csv")["checked"] == 5

    Path("pool.npz").unlink()
    assert "delete the column 'words_in'" in cli.refuses("learn", "m.fg", "work/ask.csv")
    pd.read_csv("work/ask.csv").drop(columns="words_in").to_csv("ask.csv", index=False)
    assert cli.json("learn", "m.fg", "ask.csv")["checked"] == 5


@pytest.mark.parametrize("pool", ["pool.npz", "pool.parquet"])
def test_photos_without_a_file_come_back_as_those_photos(cli, pool):
    write_squares(copies=1)
    cli("train", "train", "--classes", "squares.csv", "--encoder", "pixels", "-o", "m.fg")
    photos = sorted(Path("test").glob("red top/*"))
    pd.DataFrame({"image": [photo.read_bytes() for photo in photos]}).to_parquet("pool.parquet")
    cli("embed", "pool.parquet", "--encoder", "pixels", "-o", "pool.npz")
    cli("suggest", "m.fg", pool, "--random", "-n", 2, "-o", "ask.csv")
    filled_in("ask.csv", lambda _: "red top")
    classifier = fieldguide.load("m.fg").check(fieldguide.read_dataset("ask.csv"))
    assert classifier.partial_fit(photos, ["red top"] * 3).changes_.checked == 2


@pytest.mark.parametrize("multi_label", [False, True])
def test_of_a_reviews_labels_file_check_reads_the_checks_and_learn_the_rest(cli, multi_label):
    write_squares(copies=1)
    cli("train", "train", "--encoder", "pixels", "-o", "m.fg", *["--multi-label"] * multi_label)
    rows = [
        ["input", "Label", "guess", "status", "Decided at", "checked_as", "among"],
        ["test/red top/0.png", "red top", "", "accepted", "", "", "list-0000000a: red top;grey top"],
        ["test/red top/1.png", "", "", "check sample", "", "(none)", "list-0000000a"],
        ["test/red top/2.png", "grey top", "", "check sample", "", "red top", "list-0000000a"],
    ]
    rows = [row if multi_label else row[:-1] for row in rows]
    write_rows("labels.csv", rows)
    answers = [{"red top": False, "grey top": mark} for mark in (False, True)]
    assert fieldguide.read_dataset("labels.csv", split="test").labels == (
        answers if multi_label else ["(none)", "grey top"]
    )
    learned = cli.json("learn", "m.fg", "labels.csv")
    assert (learned["new"], learned["unlabelled"]) == (1, 0)
    assert "Passed over the checks (2)" in cli.err
    assert cli.json("check", "m.fg", "labels.csv")["check_rows_added"] == 2
    write_rows("labels.csv", rows[:2])
    assert "no random sample" in cli.refuses("check", "m.fg", "labels.csv")
    write_rows("labels.csv", [rows[0], rows[2]])
    assert "Give it to `check`" in cli.refuses("learn", "m.fg", "labels.csv")


def test_a_random_draw_encodes_little_more_than_it_gives(cli, monkeypatch):
    write_squares(copies=8)
    cli("train", "train", "--encoder", "pixels", "-o", "m.fg")
    encode, counts = fieldguide.encoders.encode, []
    monkeypatch.setattr(fieldguide.encoders, "encode", lambda *given: counts.append(len(given[1])) or encode(*given))
    assert len(cli.json("suggest", "m.fg", "test", "--random", "-n", 8)["suggestions"]) == 8
    assert max(counts) == 10
    drawn = cli.json("suggest", "m.fg", "train", "test/red top", "--random", "-n", 3)["suggestions"]
    assert [Path(each["input"]).parent for each in drawn] == [Path("test/red top")] * 3
    assert cli.json("suggest", "m.fg", "train", "--random")["suggestions"] == []


def spoiled(world, y, share=0.05):
    """Half of the wrong labels name the nearest class, and half any other."""
    rng, truth = np.random.default_rng(0), np.array([int(name.split()[1]) for name in y])
    means = world.means[: truth.max() + 1]
    nearest = np.linalg.norm(means[:, None] - means, axis=2).argsort(1)[:, 1]
    rows, given = rng.permutation(len(y))[: round(share * len(y))], truth.copy()
    given[rows] = (truth[rows] + rng.integers(1, len(means), len(rows))) % len(means)
    given[rows[::2]] = nearest[truth[rows[::2]]]
    return world.names[given], rows


@pytest.fixture(scope="module")
def clear():
    return World(noise=0.6)


@pytest.mark.parametrize("method", ["gaussian", "classnorm"])
@pytest.mark.parametrize("most", [8192, 300])
def test_an_audit_finds_wrong_labels_that_the_model_has_learned(clear, method, most, monkeypatch):
    monkeypatch.setattr(audit, "MOST_SAMPLES", most)
    y, planted = spoiled(clear, clear.y)
    result = ZeroShotClassifier(clear.classes, METHODS[method]).fit(clear.X, y).audit(clear.X, y)
    top = result.rows[: len(planted)]
    assert np.isin(top, planted).sum() > 0.85 * len(planted)
    assert np.mean(result.suggested[: len(planted)] == clear.y[top]) > 0.8
    assert (result.label.tolist(), (np.diff(result.probability) <= 0).all()) == (y[result.rows].tolist(), True)


def test_right_labels_are_left_alone_even_in_rare_classes(clear):
    X, y = clear.draw(range(24), [30] * 20 + [1, 2, 2, 3])
    assert (clear.fit().audit(X, y).probability > 0.5).sum() <= 3


def test_a_few_new_rows_are_judged_by_the_models_examples_and_keep_their_numbers(clear):
    X, _ = clear.draw([0, 1, 2], 1)
    y = [None, *clear.fit().predict(X)[[1, 1]]]
    with pytest.warns(FieldguideWarning, match="without a label"):
        assert clear.fit().audit(X, y).rows.tolist() == [2]
    with pytest.raises(InputError, match="nothing to judge"):
        ZeroShotClassifier(clear.classes).partial_fit(X[:1], y[1:2]).audit(X[1:], y[1:])


def test_copies_and_groups_do_not_vouch_for_their_wrong_label(clear):
    X, y = np.vstack([clear.X, clear.X[:1].repeat(7, axis=0)]), np.append(clear.y, [clear.y[0]] * 7)
    burst = [0, *range(480, 487)]
    y[burst] = clear.names[np.linalg.norm(clear.means[:24] - X[0], axis=1).argmax()]
    classifier = ZeroShotClassifier().fit(X, y)
    assert set(classifier.audit(X, y).rows[:8]) == set(burst)
    X[480:] += 0.05 * clear.rng.normal(size=(7, 48))
    assert set(classifier.audit(X, y, np.append(np.arange(480), [0] * 7)).rows[:8]) == set(burst)


@pytest.mark.parametrize("count", [3, 5, 10])
@pytest.mark.parametrize("learned", [False, True])
def test_a_repeated_mistake_is_found(count, learned):
    clear = World(noise=0.6, seed=1)
    X, _ = clear.draw([0], count)
    y = np.repeat(clear.names[np.linalg.norm(clear.means[:24] - clear.means[0], axis=1).argmax()], count)
    if learned:
        X, y = np.vstack([X, clear.X]), np.append(y, clear.y)
    classifier = ZeroShotClassifier().fit(X, y) if learned else clear.fit()
    assert set(classifier.audit(X, y).rows[:count]) == set(range(count))


def test_a_mistake_that_is_plain_in_some_rows_makes_a_doubtful_row_suspect(clear):
    far = np.linalg.norm(clear.means[:24] - clear.means[0], axis=1).argmax()
    X = np.vstack([World(noise=0.6).draw([0], 5)[0], 0.8 * clear.means[0] + 0.2 * clear.means[far]], dtype=np.float32)
    alone, together = (clear.fit().audit(rows, [clear.names[far]] * len(rows)) for rows in (X[-1:], X))
    assert (len(alone), len(together)) == (0, 6)


def test_a_corrected_audit_goes_to_learn(cli, clear):
    clear.write()
    y, planted = spoiled(clear, clear.y)
    np.savez("train.npz", features=clear.X, labels=y)
    cli("train", "train.npz", "--classes", "classes.csv", "-o", "m.fg")
    suspects = cli.json("audit", "m.fg", "train.npz", "-o", "check.csv")["suspects"]
    filled_in("check.csv", lambda row: clear.y[int(row)])
    found = np.isin([suspect["row"] for suspect in suspects], planted).sum()
    result = cli.json("learn", "m.fg", "check.csv")
    assert (result["new"], result["relabelled"], found >= 22) == (0, found, True)
    assert fieldguide.load("m.fg").predictor_.about.samples == 480
