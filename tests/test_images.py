"""Images as phones, cameras, instruments and programs make them."""

import io
import struct
import warnings

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from worlds import square

from fieldguide import InputError, embed, read_dataset
from fieldguide.base import limits
from fieldguide.data.encoder_spec import ImagePreprocessing
from fieldguide.encoders import identify
from fieldguide.encoders.image.decoding import opened
from fieldguide.encoders.image.resizing import prepared


@pytest.fixture
def picture():
    return square("red", "left", np.random.default_rng(0)).resize((59, 50))


def pixels(*items):
    return embed(list(items), "pixels").items


def saved(image, kind="JPEG", **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def test_files_of_every_format_look_as_they_should(picture, tmp_path):
    grey = picture.convert("L")
    hidden = picture.convert("RGBA")
    hidden.paste((0, 0, 0, 0), (40, 0, 59, 50))
    whitened = picture.copy()
    whitened.paste("white", (40, 0, 59, 50))
    for name, image, options, looks_like in [
        ("cmyk.jpeg", picture.convert("CMYK"), {"quality": 95}, picture),
        ("palette.gif", picture.quantize(), {}, picture),
        ("web.webp", picture, {"lossless": True}, picture),
        ("phone.HEIC", picture, {"quality": 95}, picture),
        ("web.avif", picture, {"quality": 95}, picture),
        ("alpha.png", hidden, {}, whitened),
        ("grey.bmp", grey, {}, grey.convert("RGB")),
        ("deep.png", Image.fromarray(np.asarray(grey).astype(np.uint16) * 257), {}, grey.convert("RGB")),
        ("float.tiff", Image.fromarray(np.asarray(grey, np.float32) / 255), {}, grey.convert("RGB")),
    ]:
        image.save(tmp_path / name, **options)
        features, expected = pixels(tmp_path / name, looks_like)
        assert np.abs(features - expected).mean() < 0.015, name


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "HEIF"])
def test_every_orientation_is_undone_once(picture, kind):
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        content = saved(picture, kind, exif=exif.tobytes())
        assert opened(content, 99).tobytes() == ImageOps.exif_transpose(Image.open(io.BytesIO(content))).tobytes()


def test_a_mistyped_exif_tag_does_not_stop_the_rotation(picture):
    tags = struct.pack("<HHI4s", 0x112, 3, 1, b"\6") + struct.pack("<HHI4s", 0x11A, 2, 3, b"72")
    content = saved(picture.rotate(90, expand=True), exif=b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4))
    for features in pixels(content, Image.open(io.BytesIO(content))):
        assert np.abs(features - pixels(picture)).mean() < 0.03


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_its_end_marker_but_no_more(picture, progressive):
    content = saved(picture, progressive=progressive, quality=95)
    for missing in (1, 2):
        assert np.array_equal(*pixels(content, content[:-missing]))
    with pytest.raises(InputError, match="cut short"):
        pixels(content[:-150])


def test_arrays_tensors_bytes_and_batches_are_images(picture):
    array, expected = np.asarray(picture), pixels(picture)
    tensor = torch.tensor(array).permute(2, 0, 1) / 255
    for image in (array, array / 255, array.astype(int), tensor, saved(picture, "PNG")):
        assert np.array_equal(pixels(image), expected)
    for batch in (array[None], tensor[None]):
        assert np.array_equal(embed(batch, "pixels").items, expected)
    assert np.array_equal(pixels(array[..., 0]), pixels(picture.getchannel(0)))


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [(0, 1023, "u2"), (29300, 29700, "u2"), (0, 4095, "u2"), (-1000, 400, "i4"), (20, 21, "f4")],
)
def test_a_narrow_range_keeps_its_greys_despite_a_hot_pixel(low, high, dtype):
    values = np.tile(np.linspace(low, high, 64), (64, 1)).astype(dtype)
    values[0, 0] = 65535
    assert len(np.unique(np.asarray(opened(saved(Image.fromarray(values), "TIFF"), 64))[1])) == 64


def test_a_saved_model_keeps_its_scaling_and_its_crop():
    ramp = Image.fromarray(np.tile(np.linspace(0, 1023, 96), (32, 1)).astype("u2"))
    assert np.unique(prepared(ramp, ImagePreprocessing(32, [32, 32], 2))).tolist() == [1, 2, 3]


@pytest.mark.parametrize("family", ["timm", "vision", "clip"])
@pytest.mark.parametrize("size", [(300, 100), (100, 300)])
def test_a_new_model_sees_the_corners(encoder, family, size):
    photo = Image.new("RGB", size)
    photo.paste("white", (0, 0, 20, 20))
    assert prepared(photo, identify(encoder(family)).images)[0, 0].min() > 200


def test_a_large_jpeg_is_decoded_small_and_other_large_images_are_refused(picture, monkeypatch):
    large = picture.resize((1600, 1200))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100_000)
    monkeypatch.setattr(limits, "IMAGE_PIXELS", 100_000)
    with warnings.catch_warnings(action="error"):
        assert np.abs(pixels(saved(large)) - pixels(picture)).mean() < 0.02
    with pytest.raises(InputError, match="1,920,000 pixels; the limit is 100,000"):
        pixels(saved(large, "PNG"))
    assert Image.MAX_IMAGE_PIXELS == 100_000


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(["JPEG", "PNG", "GIF", "TIFF", "WEBP", "BMP"]), st.integers(0, 300), st.binary(max_size=8))
def test_a_damaged_file_never_stops_the_others(picture, kind, at, junk):
    content = saved(picture, kind)
    features = embed([picture, content[:at] + junk + content[at + 4 :]], "pixels")
    assert np.isfinite(features.items).all(1).tolist() == [True, 1 not in features.unreadable]


def test_folders_may_be_nested_and_hold_litter(picture, tmp_path):
    for name in ("b/2024/x.PNG", "a/y.png", "a/.hidden/z.png", "__MACOSX/a/y.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        picture.save(tmp_path / name)
    for name in (".DS_Store", "a/Thumbs.db", "a/._y.png", "readme.txt"):
        (tmp_path / name).write_text("litter")
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    with pytest.warns(UserWarning, match="left out 1 file"):
        assert read_dataset(tmp_path).labels == ["a", "b"]
