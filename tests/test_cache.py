import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from worlds import write_squares

import fieldguide
from fieldguide import FieldguideWarning, InputError, embed
from fieldguide.data.inputs import Inputs
from fieldguide.encoders import records
from fieldguide.encoders.cache import cache_path, cache_size
from fieldguide.encoders.image import encoder as images

PHOTOS = list(np.random.default_rng(0).integers(0, 256, (200, 8, 8, 3), np.uint8))


@pytest.fixture
def decodes(monkeypatch):
    """The images decoded so far."""
    decoded, prepared = [], images.prepared
    monkeypatch.setattr(images, "prepared", lambda image, how: decoded.append(image) or prepared(image, how))
    return decoded


def pixels(*items):
    return embed(list(items), "pixels").items


def test_the_cache_follows_content_and_resumes(cli, decodes, monkeypatch):
    write_squares()
    paths = sorted(Path("train").rglob("*.png"))
    with monkeypatch.context() as patch:
        prepared = images.prepared
        patch.setattr(
            images, "prepared", lambda image, how: prepared(image, how) if image in paths[:32] else sys.exit()
        )
        with pytest.raises(SystemExit):
            pixels(*paths)
    assert cli.json("cache")["entries"] == 32
    decodes.clear()
    expected = pixels(*paths)
    assert len(decodes) == len(paths) - 32
    shutil.copy(paths[1], paths[0])
    assert np.array_equal(pixels(paths[0])[0], expected[1])
    cli("cache", "--clear")
    assert cli.json("cache")["entries"] == 0


def test_a_damaged_cache_is_worked_around(cli):
    Path(cli.json("cache")["path"]).write_text("not a database" * 20)
    with pytest.warns(FieldguideWarning, match="cannot be used"):
        assert pixels(PHOTOS[0]).shape == (1, 3072)


@pytest.mark.parametrize(
    "damage",
    ["zeroblob(length(vector))", "substr(vector, 5)", "'text'", "7", "(SELECT vector FROM features WHERE rowid = 2)"],
)
def test_a_damaged_vector_is_encoded_again_and_mended(damage, decodes):
    expected = pixels(*PHOTOS[:3])
    with closing(sqlite3.connect(cache_path())) as database, database:
        database.execute(f"UPDATE features SET vector = {damage} WHERE rowid = 1")
    decodes.clear()
    for _ in range(2):
        assert np.array_equal(pixels(*PHOTOS[:3]), expected)
    assert len(decodes) == 1


def test_it_stays_within_its_limit_by_dropping_the_oldest(decodes, monkeypatch):
    pixels(*PHOTOS[:150])
    monkeypatch.setenv("FIELDGUIDE_CACHE_MB", "1")
    pixels(*PHOTOS[150:])
    assert 0.8e6 < cache_size()[1] <= 1e6
    decodes.clear()
    pixels(PHOTOS[0], *PHOTOS[150:])
    assert len(decodes) == 1
    monkeypatch.setenv("FIELDGUIDE_CACHE_MB", "1 GB")
    with pytest.raises(InputError, match="number of megabytes"):
        pixels(PHOTOS[0])


def test_it_can_be_turned_off(cli, monkeypatch):
    write_squares(copies=1)
    cli("embed", "train", "--encoder", "pixels", "-o", "out.npz", "--no-cache")
    with fieldguide.no_cache():
        pixels(PHOTOS[0])
    with monkeypatch.context() as patch:
        patch.setenv("FIELDGUIDE_CACHE_MB", "0")
        pixels(PHOTOS[0])
    assert not cache_path().exists()
    pixels(PHOTOS[0])
    assert cache_size()[0] == 1


def test_many_features_go_to_a_temporary_file(monkeypatch):
    expected = pixels(*PHOTOS[:2])
    monkeypatch.setattr(records, "MOST_BYTES_IN_MEMORY", 10)
    assert isinstance((mapped := pixels(*PHOTOS[:2])).base, np.memmap)
    assert np.array_equal(mapped, expected)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_collector_leaves_nan_where_no_block_came():
    collector = records.Collector(3, ())
    collector.add(np.array([2, 0]), Inputs("features", np.array([[2.0], [0.0]])))
    assert np.array_equal(collector.finished(Inputs("features", None)).items, [[0], [np.nan], [2]], equal_nan=True)


def test_a_full_temporary_folder_gets_a_message(monkeypatch):
    monkeypatch.setattr(records, "MOST_BYTES_IN_MEMORY", 10)
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: Path("/dev/full").open("wb"))  # noqa: SIM115
    with pytest.raises(InputError, match=r"No space left.*TMPDIR"):
        pixels(*PHOTOS[:2])


def test_large_files_are_hashed_on_threads_with_the_same_result(cli, monkeypatch):
    write_squares()
    paths = [*sorted(Path("train").rglob("*.png")), Path("gone.png")]
    with pytest.warns(FieldguideWarning):
        expected = embed(paths, "pixels")
    monkeypatch.setattr(images, "SMALL_FILE_BYTES", 0)
    with pytest.warns(FieldguideWarning):
        features = embed(paths, "pixels")
    assert len(set(expected.keys.tolist())) > images.IMAGES_AT_ONCE
    assert (features.keys.tolist(), list(features.unreadable)) == (expected.keys.tolist(), [len(paths) - 1])
