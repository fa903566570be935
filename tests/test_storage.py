import json
import struct
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import xxhash
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from worlds import METHODS, World

import fieldguide
from fieldguide import Gaussian, InputError
from fieldguide.base import fingerprints
from fieldguide.data.descriptors import Descriptors
from fieldguide.data.inputs import Inputs
from fieldguide.persistence import container
from fieldguide.persistence.whole_model import load_model, save_model


@pytest.mark.parametrize("method", METHODS)
def test_a_loaded_model_is_whole(world, method, tmp_path):
    classifier = world.fit(method)
    classifier.save(tmp_path / "m.fg")
    loaded = fieldguide.load(tmp_path / "m.fg")
    assert loaded.estimate_ == classifier.estimate_
    X, y = world.draw([1, 26], 5)
    for model in (classifier, loaded):
        model.add_classes({7: np.ones(6)}).partial_fit(X, y)
    assert loaded.classes_.tolist() == [7, *sorted(world.names)]
    assert np.array_equal(loaded.decision_function(world.X_test), classifier.decision_function(world.X_test))


def test_fingerprints_are_part_of_the_format():
    assert fingerprints.of_names(["abc"]).tolist() == [0xEACF018FBF1678BA]  # the start of its SHA-256
    rows = np.array([[0.0, 1], [-0.0, 1], [1, 0]])
    first, second = (xxhash.xxh3_64_intdigest(struct.pack("<2f", *row)) for row in rows[[0, 2]])
    assert fingerprints.of_rows(np.asfortranarray(rows), "xxh3-64").tolist() == [first, first, second]


def test_rows_that_differ_only_in_their_signs_are_told_apart():
    rows = np.random.default_rng(0).choice(np.float32([-1, 1]), size=(400_000, 64))
    assert len(np.unique(Inputs("features", rows).fingerprints())) == len(rows)


def test_descriptions_beyond_the_containers_header_limit_are_saved(world, tmp_path):
    model = world.fit().model_
    descriptions = [["\N{CJK UNIFIED IDEOGRAPH-9CE5}" * 1_200_000 + "\udcff"]] * len(world.names)
    registry = replace(model.registry, table=replace(model.registry.table, descriptions=descriptions))
    save_model(replace(model, registry=registry), tmp_path / "m.fg")
    assert (tmp_path / "m.fg").stat().st_size > 100e6
    assert load_model(tmp_path / "m.fg").registry.table.descriptions == descriptions


@pytest.mark.parametrize("method", METHODS)
def test_a_cache_of_another_solver_version_predicts_as_it_did_and_is_solved_again(world, method, tmp_path):
    def from_another_version(cache):
        cache.update(solver_version=0, generator={"kind": "unheard of"}, temperature=1e6)

    classifier, path = world.fit(method), tmp_path / "m.fg"
    classifier.save(path)
    rewrite_section(path, "cache", from_another_version)
    fieldguide.load(path).save(path)  # saving must not make it look current
    loaded = fieldguide.load(path)
    assert np.array_equal(loaded.decision_function(world.X_test), classifier.decision_function(world.X_test))
    assert loaded.explain(world.X_test[:3]) == classifier.explain(world.X_test[:3])
    expected = classifier.add_classes({"new": np.ones(6)}).decision_function(world.X_test)
    assert loaded.add_classes({"new": np.ones(6)}).decision_function(world.X_test) == pytest.approx(expected, abs=1e-3)


def test_a_change_to_the_solver_comes_with_a_new_version():
    """If this fails, saved models would get other columns for added classes: raise `solver_version`, and note both."""
    world = World(samples=1)
    generated = world.fit().model_.solution.result.generator.head(Descriptors(np.ones((1, 6)), np.ones(1, bool)))
    assert Gaussian.solver_version == 3
    assert [*generated.weight[:3, 0], generated.bias[0]] == pytest.approx([0.0657, 0.0911, -0.183, -0.5387], abs=1e-3)


def rewrite_section(path, name, change):
    with safe_open(path, "numpy") as file:
        metadata = file.metadata()
    tensors = load_file(path)
    change(section := json.loads(tensors[f"{name}.json"].tobytes()))
    save_file(tensors | {f"{name}.json": np.frombuffer(json.dumps(section).encode(), np.uint8)}, path, metadata)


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
        (lambda path: rewritten(path, format_version="4"), "version 4.*Upgrade"),
        (lambda path: rewrite_section(path, "predictor", dict.clear), "damaged"),
        (lambda path: rewrite_section(path, "predictor", lambda section: section["labels"].pop()), "damaged"),
        (lambda path: rewritten(path, format_version="0"), "damaged"),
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
    monkeypatch.setattr(container, "save_file", fail)
    with pytest.raises(OSError, match="disk full"):
        world.fit().save(tmp_path / "m.fg")
    assert [path.read_bytes() for path in tmp_path.iterdir() if path.suffix != ".lock"] == [b"old"]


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
        ("train train.npz --classes classes.csv -o other.fg", "torch sklearn scipy"),
        ("learn model.fg test.npz", "torch sklearn scipy"),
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
