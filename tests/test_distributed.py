"""A real Ray instance with two workers, on the loopback interface."""

import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from test_docs import run_examples
from test_words import FOOTER, sentences
from worlds import read_rows, write_squares

import fieldguide
from fieldguide import MultiLabelClassifier, ZeroShotClassifier, distributed


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FIELDGUIDE_CACHE", str(tmp_path_factory.mktemp("cache")))
        with distributed.connect(workers=2) as cluster:
            yield cluster


@pytest.fixture
def shards(cli, world):
    """Three Parquet files. The last repeats some rows of the first."""
    world.write()
    frame = pd.DataFrame(world.X).add_prefix("f").assign(label=world.y, row_id=range(len(world.y)))
    Path("shards").mkdir()
    for index, rows in enumerate([range(200), range(200, 330), [*range(330, 480), *range(20)]]):
        frame.iloc[rows].to_parquet(f"shards/{index}.parquet", index=False)
    return "shards"


def test_a_local_instance_is_private_and_starts_no_api_server(cluster):
    assert [node["NodeManagerAddress"] for node in cluster.ray.nodes()] == ["127.0.0.1"]
    assert "dashboard" not in cluster.ray._private.worker._global_node.all_processes
    settings = list(cluster.map(os.getenv, [("RAY_USAGE_STATS_ENABLED",), ("RAY_AUTH_MODE",)]))
    assert settings == ["0", "token"]


def both_ways(cli, *command, output):
    cli(*command, "-o", f"alone{output}")
    cli(*command, "-o", f"ray{output}", "--ray")
    return f"alone{output}", f"ray{output}"


def test_parquet_shards_train_and_predict_as_on_one_machine(cluster, cli, shards, world):
    alone, spread = map(fieldguide.load, both_ways(cli, "train", shards, "--classes", "classes.csv", output=".fg"))
    assert spread.predictor_.about.samples == len(world.y)
    assert spread.predict_proba(world.X_test) == pytest.approx(alone.predict_proba(world.X_test), abs=5e-3)
    alone, spread = map(read_rows, both_ways(cli, "predict", "alone.fg", shards, output=".csv"))
    assert [row[:2] + row[3:5] + row[6:] for row in spread] == [row[:2] + row[3:5] + row[6:] for row in alone]


def test_image_folders_embed_train_and_predict_as_on_one_machine(cluster, cli):
    write_squares(copies=8)
    alone, spread = map(np.load, both_ways(cli, "embed", "train", "--encoder", "pixels", output=".npz"))
    assert {name: np.array_equal(alone[name], spread[name]) for name in spread} == dict.fromkeys(alone, True)
    alone, spread = map(
        fieldguide.load,
        both_ways(cli, "train", "train", "--classes", "squares.csv", "--encoder", "pixels", output=".fg"),
    )
    test = fieldguide.read_dataset("test").inputs
    assert spread.predict_proba(test) == pytest.approx(alone.predict_proba(test), abs=5e-3)
    alone, spread = map(read_rows, both_ways(cli, "predict", "alone.fg", "test", output=".csv"))
    assert [row[:2] for row in spread] == [row[:2] for row in alone]
    Path("train/grey top/0.png").write_text("broken")
    alone, spread = map(np.load, both_ways(cli, "embed", "train", "--encoder", "pixels", output=".npz"))
    assert "grey top/0.png" in cli.err
    np.testing.assert_array_equal(alone["features"], spread["features"])
    alone, spread = map(read_rows, both_ways(cli, "predict", "alone.fg", "train", output=".csv"))
    assert [row[3:5] + row[6:] for row in spread] == [row[3:5] + row[6:] for row in alone]
    result = cli.json("train", "train", "--classes", "squares.csv", "--encoder", "pixels", "-o", "m.fg", "--ray")
    assert (result["samples"], result["unreadable"]) == (111, 1)


def test_texts_keep_their_words_and_passages(cluster, cli, encoder):
    texts, y = sentences(40)
    Path("shards").mkdir()
    frame = pd.DataFrame({"text": [f"{texts[0]}\n{FOOTER}", *texts[1:]], "label": y})
    frame[:20].to_parquet("shards/0.parquet"), frame[20:].to_parquet("shards/1.parquet")
    options = ["--encoder", encoder("sentence")]
    alone, spread = map(fieldguide.load, both_ways(cli, "train", "shards", *options, output=".fg"))
    files = [fieldguide.read_dataset(name) for name in both_ways(cli, "embed", "shards", *options, output=".npz")]
    assert spread.predictor_.words is not None
    assert spread.predict_proba(files[1]) == pytest.approx(alone.predict_proba(files[0]), abs=5e-3)


@pytest.mark.filterwarnings("ignore:.*the text is empty")
def test_a_multi_label_model_trains_and_predicts_as_on_one_machine(cluster, cli, encoder):
    texts, y = sentences(40)
    texts[25], texts[30] = "", texts[0]  # the repeat, in another shard, brings a second label
    Path("shards").mkdir()
    frame = pd.DataFrame({"text": texts, "label": y})
    frame[:20].to_parquet("shards/0.parquet"), frame[20:].to_parquet("shards/1.parquet")
    alone, spread = (MultiLabelClassifier(encoder=encoder("sentence")) for _ in range(2))
    alone.fit(texts, y)
    distributed.fit(cluster, spread, "shards")
    assert np.array_equal(spread.model_.samples.marks, alone.model_.samples.marks)
    assert spread.predict_proba(texts[:20]) == pytest.approx(alone.predict_proba(texts[:20]), abs=5e-3)
    least = float(np.hstack(alone.classify(texts).probabilities).mean())  # which leaves some labels out
    expected = alone.classify(texts, min_confidence=least)
    _, predictions = distributed.classify(cluster, alone.predictor_, "shards", min_confidence=least, device="cpu")
    assert (predictions, predictions.unreadable) == (expected, {25: "the text is empty"})
    assert np.hstack(predictions.probabilities) == pytest.approx(np.hstack(expected.probabilities), abs=1e-3)


@pytest.mark.filterwarnings("error:.*are unfamiliar")
def test_marks_and_a_precision_give_what_they_do_on_one_machine(cluster, cli, checked):
    X, y = checked.learned
    Path("shards").mkdir()
    frame = pd.DataFrame(X).add_prefix("f").assign(label=y)
    frame[:90].to_parquet("shards/0.parquet"), frame[80:].to_parquet("shards/1.parquet")
    alone, spread = checked.classifier, ZeroShotClassifier()
    distributed.fit(cluster, spread, "shards")
    assert spread.classes_.tolist() == alone.classes_.tolist()
    assert np.array_equal(spread.model_.strangers.features, alone.model_.strangers.features)
    assert spread.classify(checked.X).confidence == pytest.approx(alone.classify(checked.X).confidence, abs=5e-3)

    np.save("new.npy", checked.X)
    for model in (alone, checked.tagger):
        model.save("m.fg")
        predictions = cli.json("predict", "m.fg", "new.npy", "--precision", 0.9, "--ray")["predictions"]
        statuses = [row["status"] for row in predictions]
        assert statuses == model.classify(checked.X, precision=0.9).status.tolist()
        assert "unsure" in statuses
    with pytest.raises(fieldguide.InputError, match="without a least confidence"):
        distributed.classify(cluster, checked.tagger.predictor_, "new.npy", precision=0.9, min_confidence=0.5)
    with pytest.warns(UserWarning, match="no input is labelled"):
        distributed.classify(cluster, checked.tagger.predictor_, "new.npy", precision=0.98)
    _, _, probabilities = distributed.top_k(cluster, alone.predictor_, "new.npy")
    assert probabilities == pytest.approx(alone.predictor_.top_k(checked.X)[1], abs=1e-4)


def test_the_examples_of_the_docs_run(cluster, cli, monkeypatch):
    run_examples("scale-out", cli, monkeypatch)


def test_killing_a_worker_midway_changes_nothing(cluster, shards, world, tmp_path):
    class Treacherous(distributed.Cluster):
        """In every round of work, the first worker to finish a job is killed before it can answer."""

        def map(self, function, jobs, wants_gpu=False):
            marker = tmp_path / f"killed-{len(list(tmp_path.glob('killed-*')))}"

            def dying_once(*job):
                result = function(*job)
                if not marker.exists():
                    marker.touch()
                    os.kill(os.getpid(), signal.SIGKILL)
                return result

            return cluster.map(dying_once, jobs)

    classifier = ZeroShotClassifier(world.classes)
    distributed.fit(Treacherous(cluster.ray), classifier, shards)
    assert len(list(tmp_path.glob("killed-*"))) >= 3
    assert classifier.predict_proba(world.X_test) == pytest.approx(world.fit().predict_proba(world.X_test), abs=5e-3)
