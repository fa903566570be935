import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from worlds import square, write_sentences, write_squares

import fieldguide
from fieldguide import FieldguideWarning, InputError, ZeroShotClassifier, embed, read_dataset
from fieldguide.base import limits
from fieldguide.base.arrays import unit_rows
from fieldguide.data.inputs import Inputs
from fieldguide.encoders import encode, identify, images, pipeline
from fieldguide.encoders.text_networks import TextNetwork


@pytest.fixture
def picture():
    return square("red", "left", np.random.default_rng(0)).resize((59, 50))


@pytest.fixture
def decodes(monkeypatch):
    """The images decoded so far."""
    decoded, prepared = [], images.prepared
    monkeypatch.setattr(images, "prepared", lambda image, how: decoded.append(image) or prepared(image, how))
    return decoded


def pixels(*items):
    return embed(list(items), "pixels").items


def test_images_as_phones_and_the_web_make_them(picture, tmp_path):
    grey, exif = picture.convert("L"), Image.Exif()
    exif[0x0112] = 6
    hidden = picture.convert("RGBA")
    hidden.paste((0, 0, 0, 0), (40, 0, 59, 50))
    whitened = picture.copy()
    whitened.paste("white", (40, 0, 59, 50))
    for name, image, options, looks_like in [
        ("turned.JPG", picture.rotate(90, expand=True), {"exif": exif, "quality": 95}, picture),
        ("cmyk.jpeg", picture.convert("CMYK"), {"quality": 95}, picture),
        ("palette.gif", picture.quantize(), {}, picture),
        ("web.webp", picture, {"lossless": True}, picture),
        ("alpha.png", hidden, {}, whitened),
        ("grey.bmp", grey, {}, grey.convert("RGB")),
        ("deep.png", Image.fromarray(np.asarray(grey).astype(np.uint16) * 257), {}, grey.convert("RGB")),
        ("float.tiff", Image.fromarray(np.asarray(grey, np.float32) / 255), {}, grey.convert("RGB")),
    ]:
        image.save(tmp_path / name, **options)
        features, expected = pixels(tmp_path / name, looks_like)
        assert np.abs(features - expected).mean() < 0.015, name


def test_folders_may_be_nested_and_hold_litter(picture, tmp_path):
    for name in ("b/2024/x.PNG", "a/y.png", "a/.hidden/z.png", "__MACOSX/a/y.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        picture.save(tmp_path / name)
    for name in (".DS_Store", "a/Thumbs.db", "a/._y.png", "readme.txt"):
        (tmp_path / name).write_text("litter")
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert read_dataset(tmp_path).labels == ["a", "b"]


def test_an_unreadable_image_is_named_and_costs_no_work(cli, decodes, monkeypatch, tmp_path):
    write_squares()
    broken = Path("train/blue left/3.png")
    broken.write_bytes(broken.read_bytes()[:200])
    train = ("train", "train", "--classes", "squares.csv", "--encoder", "pixels", "-o", "m.fg")
    assert str(broken) in cli.refuses(*train)
    assert not Path("m.fg").exists()
    broken.unlink()
    decodes.clear()
    cli(*train)
    assert decodes == []
    resumed = cli.json("evaluate", "m.fg", "test")
    assert resumed["zsl"] > 90

    monkeypatch.setenv("FIELDGUIDE_CACHE", str(tmp_path / "empty cache"))
    decodes.clear()
    cli(*train, "--force")
    assert decodes
    assert cli.json("evaluate", "m.fg", "test") == resumed


def test_the_cache_follows_content_and_resumes(cli, decodes, monkeypatch):
    write_squares()
    paths = sorted(Path("train").rglob("*.png"))
    with monkeypatch.context() as patch:
        batches = iter([pipeline._pixel_features] * 2)
        patch.setattr(pipeline, "_pixel_features", lambda batch: next(batches, sys.exit)(batch))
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


def test_a_damaged_cache_is_worked_around(cli, picture):
    Path(cli.json("cache")["path"]).write_text("not a database" * 20)
    with pytest.warns(FieldguideWarning, match="cannot be used"):
        assert pixels(picture).shape == (1, 3072)


def test_many_images_go_to_a_temporary_file_and_huge_ones_are_refused(picture, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "MOST_BYTES_IN_MEMORY", 10)
    assert isinstance(pixels(picture), np.memmap)
    picture.save(tmp_path / "huge.png")
    monkeypatch.setattr(limits, "IMAGE_PIXELS", 100)
    with pytest.raises(InputError, match=r"huge\.png.*2,950 pixels; the limit is 100"):
        pixels(tmp_path / "huge.png")


def test_timm_features_match_the_plain_loop(encoder, picture):
    import timm
    from safetensors.torch import load_file

    model = timm.create_model("resnet10t", num_classes=3).eval()
    model.load_state_dict(load_file(encoder("timm") / "model.safetensors"))
    transform = timm.data.create_transform(32, crop_pct=0.8, interpolation="bilinear", mean=[0.5] * 3, std=[0.25] * 3)
    expected = model.forward_head(model.forward_features(transform(picture)[None]), pre_logits=True).detach().numpy()
    assert encode(identify(encoder("timm")), Inputs("images", [picture]), exact=True).items == pytest.approx(
        expected, abs=2e-3
    )
    assert (unit_rows(embed([picture], encoder("timm")).items) @ unit_rows(expected).T).item() > 0.995


@pytest.mark.parametrize(("family", "processor"), [("vision", "Bit"), ("clip", "Siglip"), ("siglip", "Siglip")])
def test_transformers_features_match_the_plain_loop(encoder, picture, family, processor):
    import transformers

    model = transformers.AutoModel.from_pretrained(encoder(family))
    inputs = getattr(transformers, f"{processor}ImageProcessor").from_pretrained(encoder(family))(
        picture, return_tensors="pt"
    )
    expected = getattr(model, "get_image_features", model)(**inputs).pooler_output.detach().numpy()
    assert (unit_rows(embed([picture], encoder(family)).items) @ unit_rows(expected).T).item() > 0.995


POOLINGS = {
    "mean_tokens": lambda hidden: hidden.mean(0),
    "max_tokens": lambda hidden: hidden.amax(0),
    "cls_token": lambda hidden: hidden[0],
    "lasttoken": lambda hidden: hidden[-1],
}


@pytest.mark.parametrize("mode", POOLINGS)
def test_each_pooling_mode_gives_its_own_vector_and_ignores_padding(encoder, mode, tmp_path):
    from transformers import AutoModel

    folder = shutil.copytree(encoder("sentence"), tmp_path / "encoder")
    (folder / "1_Pooling" / "config.json").write_text(json.dumps({f"pooling_mode_{m}": m == mode for m in POOLINGS}))
    hidden = AutoModel.from_pretrained(folder)(torch.tensor([[2, 16, 20, 3]])).last_hidden_state[0].detach()
    (features,) = encode(identify(folder), Inputs("texts", ["buy car"]), exact=True).items
    matches = [m for m, pool in POOLINGS.items() if features @ unit_rows(pool(hidden)[None].numpy())[0] > 0.9999]
    assert matches == [mode]
    padded = TextNetwork(identify(folder))(torch.tensor([[2, 16, 20, 3, 0, 0]]), torch.tensor([[1, 1, 1, 1, 0, 0]]))
    assert padded[0].tolist() == pytest.approx(POOLINGS[mode](hidden).tolist(), abs=1e-4)


def test_long_texts_are_read_to_the_end(encoder):
    first, second = embed(["please " * 14 + "buy car", "please " * 14 + "fix phone"], encoder("sentence")).items
    assert first @ second < 0.995


def test_texts_and_names_share_a_space_and_labels_may_come_later(cli, encoder):
    write_sentences()
    options = ("--classes", "intents.csv", "--encoder", encoder("sentence"))
    cli("train", *options, "-o", "plain.fg")
    cli("train", "texts.csv", *options, "-o", "m.fg")
    plain, trained = (cli.json("evaluate", model, "later.csv") for model in ("plain.fg", "m.fg"))
    assert min(trained["unseen"], plain["unseen"]) > 50
    assert fieldguide.load("m.fg").model_.registry.shared_space
    assert cli.json("predict", "m.fg", "--text", "please find my phone")["predictions"][0]["label"] == "find_phone"
    assert "--text" in cli.refuses("predict", "m.fg", "please find my phone")
    cli("learn", "plain.fg", "texts.csv")
    assert cli.json("evaluate", "plain.fg", "later.csv")["unseen"] == trained["unseen"]


@pytest.mark.parametrize("family", ["clip", "siglip"])
def test_an_image_text_encoder_starts_as_its_own_zero_shot_classifier(encoder, picture, family):
    classifier = ZeroShotClassifier(["red_left"], encoder=encoder(family)).fit([], []).add_classes(["blue top"])
    captions = embed(["a photo of a red left.", "a photo of a blue top."], encoder(family)).items
    texts = unit_rows(captions + embed(["red left", "blue top"], encoder(family)).items)
    cosines = unit_rows(embed([picture], encoder(family)).items) @ texts.T
    assert classifier.predictor_.decision_function([picture]) == pytest.approx(100 * cosines[:, ::-1], abs=1)


def test_an_image_text_encoder_reads_the_names_beside_attributes(cli, encoder):
    write_squares(copies=3)
    cli("train", "train", "--classes", "squares.csv", "--encoder", encoder("siglip"), "-o", "m.fg")
    assert "2 category ('colour', 'place'); described by name" in cli.err
    classifier = fieldguide.load("m.fg").add_classes("squares.csv")
    classifier.add_classes({"red_car": {"colour": "red", "place": "?"}, "other": None})
    assert classifier.model_.registry.table.descriptions[-2:] == [["red car"], []]
    assert classifier.model_.registry.shared_space


def test_equal_sizes_do_not_make_a_shared_space(cli, encoder):
    write_squares(copies=3)
    data = read_dataset("train")
    classes = {
        name: {"colour": name.split()[0], "description": name} for name in sorted(set(read_dataset("test").labels))
    }
    model = ZeroShotClassifier(classes, encoder=encoder("vision"), text_encoder=encoder("sentence")).fit(data).model_
    assert model.registry.table.texts.shape[1] == model.predictor.inputs.feature_size
    assert not model.registry.shared_space


def test_embed_files_carry_their_encoder_and_their_inputs_fingerprints(cli, encoder):
    write_squares()
    cli("embed", "train", "-o", "train.npz", "--encoder", "pixels")
    cli("train", "train.npz", "--classes", "squares.csv", "-o", "m.fg")
    assert cli.json("predict", "m.fg", "test/red left/0.png")["predictions"][0]["label"] == "red left"
    assert cli.json("learn", "m.fg", "train")["new"] == 0
    cli("embed", "test", "-o", "other.npz", "--encoder", encoder("timm"))
    assert "but the model's are of images by pixels" in cli.refuses("predict", "m.fg", "other.npz")


def test_a_changed_or_unsafe_encoder_is_refused(encoder, picture, tmp_path):
    folder = shutil.copytree(encoder("vision"), tmp_path / "encoder")
    spec = identify(folder)
    config = json.loads((folder / "config.json").read_text())
    (folder / "evil.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (folder / "config.json").write_text(
        json.dumps(config | {"model_type": "evil", "auto_map": {"AutoConfig": "evil.C", "AutoModel": "evil.M"}})
    )
    with pytest.raises(InputError, match="has changed since training"):
        encode(spec, Inputs("images", [picture]))
    with pytest.raises(InputError, match="own code"):
        embed([picture], folder)
    assert not (tmp_path / "ran").exists()
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(InputError, match="pickled weights are never loaded"):
        embed([picture], folder)


def test_a_wrong_encoder_gets_a_clear_error(encoder, picture, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    for name, message in [
        ("nobody/nothing", "Check the id and the network"),
        ("./missing", "not 'pixels', a folder"),
        (encoder("sentence"), "cannot read images"),
    ]:
        with pytest.raises(InputError, match=message):
            embed([picture], name)
