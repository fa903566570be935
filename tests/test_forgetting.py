"""What `forget` takes out besides the samples."""

from pathlib import Path

import numpy as np
import pytest
from worlds import write_squares

import fieldguide
from fieldguide import InputError
from fieldguide.encoders.cache import cache_path, cache_size


def test_an_input_leaves_the_pool_with_its_near_copies_and_needs_no_label(world):
    gone = world.X_test[:1]
    classifier = world.fit().adapt(np.vstack([world.X_test, gone + 0.01, gone - 0.02]))
    assert classifier.forget(gone).changes_.forgotten == 1
    assert np.array_equal(np.unique(classifier.model_.pool.features, axis=0), np.unique(world.X_test[1:], axis=0))
    assert classifier.forget(world.X[:3]).predictor_.about.samples == len(world.X) - 3
    with pytest.raises(InputError, match="never learned and is not in the pool"):
        classifier.forget(gone)


def test_its_vector_leaves_the_cache_and_a_deleted_photo_is_not_passed_over(cli, encoder):
    write_squares(copies=3)
    cli("train", "train", "--classes", "squares.csv", "--encoder", encoder("vision"), "-o", "m.fg")
    vector, entries = fieldguide.embed([Path("train/red top/0.png")], encoder("vision")).items[0], cache_size()[0]
    assert vector.tobytes() in cache_path().read_bytes()
    cli("forget", "m.fg", "train/red top/0.png")
    assert (cache_size()[0], vector.tobytes() in cache_path().read_bytes()) == (entries - 1, False)

    photos = sorted(Path("train").glob("g*/*.png"))
    Path("gone.csv").write_text("image\n" + "\n".join(map(str, photos)))
    photos[0].unlink()
    assert "is missing" in cli.refuses("forget", "m.fg", "gone.csv")
