import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from worlds import METHODS

import fieldguide
from fieldguide import InputError, fingerprints, storage


@pytest.mark.parametrize("method", METHODS)
def test_a_loaded_model_is_whole(world, method, tmp_path):
    classifier = world.fit(method)
    classifier.save(tmp_path / "m.fg")
    loaded = fieldguide.load(tmp_path / "m.fg")
    assert loaded.estimate_ == classifier.estimate_
    X, y = world.draw([1, 26], 5)
    for model in (classifier, loaded):
        model.add_classes({7: np.ones(6)}).partial_fit(X, y)
    assert loaded.classes_.tolist() == [*world.names, 7]
    assert np.array_equal(loaded.decision_function(world.X_test), classifier.decision_function(world.X_test))


def test_fingerprints_are_part_of_the_format():
    assert fingerprints.of_names(["abc"]).tolist() == [0xEACF018FBF1678BA]  # the start of its SHA-256
    rows = fingerprints.of_rows(np.array([[0.0, 1], [-0.0, 1], [1, 0]]))
    assert rows[0] == rows[1] != rows[2]


def rewritten(path, **changes):
    with safe_open(path, "numpy") as file:
        metadata = file.metadata()
    save_file(load_file(path), path, metadata | changes)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "truncated"),
        (lambda path: path.write_bytes(b""), "not a fieldguide model"),
        (lambda path: path.write_bytes(b"\x80\x04K\x01."), "not a fieldguide model"),
        (lambda path: save_file({"a": np.ones(1)}, path), "not a fieldguide model"),
        (lambda path: rewritten(path, format_version="2"), "version 2.*Upgrade"),
        (lambda path: rewritten(path, predict="{}"), "damaged"),
        (lambda path: rewritten(path, predict="null"), "damaged"),
        (lambda path: path.unlink(), "no such file"),
    ],
)
def test_a_bad_file_is_named(world, tmp_path, damage, message):
    world.fit().save(tmp_path / "m.fg")
    damage(tmp_path / "m.fg")
    for load in (fieldguide.load, fieldguide.Predictor.load):
        with pytest.raises(InputError, match=rf"m\.fg.*{message}"):
            load(tmp_path / "m.fg")


def test_a_failed_save_leaves_the_old_file_and_nothing_else(world, tmp_path, monkeypatch):
    def fail(arrays, path, metadata):
        Path(path).write_bytes(b"half")
        raise OSError("disk full")

    (tmp_path / "m.fg").write_bytes(b"old")
    monkeypatch.setattr(storage, "save_file", fail)
    with pytest.raises(OSError, match="disk full"):
        world.fit().save(tmp_path / "m.fg")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_saving_keeps_links_and_permissions(world, tmp_path):
    (tmp_path / "real.fg").touch(0o640)
    (tmp_path / "link.fg").symlink_to("real.fg")
    world.fit().save(tmp_path / "link.fg")
    assert (tmp_path / "link.fg").is_symlink()
    assert (tmp_path / "real.fg").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("command", "heavy"),
    [
        ("--help", "numpy"),
        ("predict model.fg test.npz", "torch sklearn scipy"),
        ("evaluate model.fg test.npz", "torch sklearn scipy"),
        ("info model.fg", "torch sklearn scipy"),
        ("train train.npz --classes classes.csv -o other.fg", "torch"),
    ],
)
def test_commands_import_only_what_they_need(trained, command, heavy):
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "fieldguide", *command.split()],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & set(heavy.split())
