import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from worlds import square, write_sentences, write_squares

import fieldguide
from fieldguide import InputError, ZeroShotClassifier, embed, read_dataset
from fieldguide.base.arrays import unit_rows
from fieldguide.data.inputs import Inputs
from fieldguide.encoders import DEFAULT_ENCODERS, encode, identify


@pytest.fixture
def picture():
    return square("red", "left", np.random.default_rng(0)).resize((59, 50))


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
    scale = 100 * 2 / (2 + 4)  # two names alone are trusted by a third
    assert classifier.predictor_.decision_function([picture]) == pytest.approx(scale * cosines[:, ::-1], abs=0.4)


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
        ("nobody/nothing", "Check the id and the network.*log in"),
        ("./missing", "not 'pixels', a folder"),
        (encoder("sentence"), "cannot read images"),
    ]:
        with pytest.raises(InputError, match=message):
            embed([picture], name)


def test_a_long_text_is_read_to_its_end_unless_its_model_is_of_format_2(encoder):
    texts, spec = (
        Inputs("texts", ["please " * 14 + end for end in ("", "buy car", "fix phone")]),
        identify(encoder("sentence")),
    )
    for word_layer, truncate in ((1, True), (None, True), (None, False)):
        reader = replace(spec, texts=replace(spec.texts, word_layer=word_layer, truncate=truncate))
        _, first, second = encode(reader, texts).items
        assert (first @ second > 0.995) == (truncate and word_layer is None)


def test_many_inputs_are_labelled_in_blocks_with_the_same_result(cli, encoder, monkeypatch):
    write_sentences()
    cli("train", "texts.csv", "--classes", "intents.csv", "--encoder", encoder("sentence"), "-o", "m.fg")
    Path("pool.txt").write_text("buy car\nfix phone\n\nsell house\nbuy car\nfind my car\n\nfix car\n")
    command = ("predict", "m.fg", "pool.txt", "--top-k", 2, "--max-novelty", 1)
    at_once, lines = cli.json(*command)["predictions"], cli(*command)
    monkeypatch.setattr("fieldguide.prediction.blocks.ENCODED_AT_ONCE", 3)
    monkeypatch.setattr("fieldguide.cli.output.ROWS_AT_ONCE", 3)
    in_blocks = cli.json(*command)["predictions"]
    assert [row["status"] for row in in_blocks].count("unreadable") == 2
    for key in ("input", "label", "status", "reason"):
        assert [row[key] for row in in_blocks] == [row[key] for row in at_once]
    assert cli(*command) == lines


def test_without_data_it_asks_only_what_the_inputs_are(cli, encoder, monkeypatch, picture):
    monkeypatch.setitem(DEFAULT_ENCODERS, "texts", encoder("sentence"))
    monkeypatch.setitem(DEFAULT_ENCODERS, "images and words", encoder("siglip"))
    Path("names.txt").write_text("buy car\nfix phone\n")
    assert "--encoder" not in cli.refuses("train", "--classes", "names.txt", "-o", "m.fg")
    cli("train", "--classes", "names.txt", "--inputs", "texts", "-o", "m.fg")
    assert fieldguide.load("m.fg").predict(["please fix my phone"]).tolist() == ["fix phone"]
    photos = ZeroShotClassifier("names.txt", inputs="photos").fit([])
    assert photos.predictor_.inputs.encoder.id == str(encoder("siglip"))
    assert photos.classify([picture]).status.tolist() != ["unreadable"]


THAI = ["ฟุตบอล", "ผัดไทย", "โอนเงิน"]


@pytest.fixture
def multilingual(encoder, tmp_path):
    folder = shutil.copytree(encoder("sentence"), tmp_path / "multilingual")
    text = (folder / "tokenizer.json").read_text()
    for english, thai in zip(("red", "green", "blue"), THAI, strict=True):
        text = text.replace(f'"{english}"', f'"{thai}"')
    (folder / "tokenizer.json").write_text(text, encoding="utf-8")
    return folder


def test_a_script_that_the_encoder_lacks_is_marked_or_refused(encoder):
    classifier = ZeroShotClassifier(["buy car", "fix phone"], encoder=encoder("sentence")).fit([])
    texts = [THAI[0], "iPhone 屏幕坏了", "привет", "fix my phone, 谢谢", "Größe", "buy a π"]
    predictions = classifier.classify(texts)
    assert list(predictions.unreadable) == [0, 1, 2]
    assert "Thai script" in predictions.reason[0]
    for refused in (
        lambda: classifier.predict(texts),
        lambda: classifier.add_classes(THAI),
        lambda: ZeroShotClassifier(encoder=encoder("sentence")).fit(THAI, [0, 1, 2]),
        lambda: ZeroShotClassifier(THAI, encoder=encoder("sentence")).fit([]),
    ):
        with pytest.raises(InputError, match="multilingual"):
            refused()
    named_in_thai = ZeroShotClassifier(THAI[:2], encoder=encoder("sentence")).fit(["buy car", "fix phone"], THAI[:2])
    assert named_in_thai.predict(["fix the phone"]).tolist() == [THAI[1]]


def test_other_scripts_get_the_multilingual_encoder_by_default(cli, encoder, multilingual, monkeypatch):
    monkeypatch.setitem(DEFAULT_ENCODERS, "texts", encoder("sentence"))
    monkeypatch.setitem(DEFAULT_ENCODERS, "other scripts", multilingual)
    assert ZeroShotClassifier().fit(THAI, [0, 1, 2]).predict(THAI).tolist() == [0, 1, 2]
    assert ZeroShotClassifier(THAI, inputs="texts").fit([]).predict(THAI).tolist() == THAI
    Path("names.txt").write_text("buy car\nfix phone")
    Path("pool.txt").write_text("\n".join(THAI), encoding="utf-8")
    assert str(multilingual) in cli("train", "--classes", "names.txt", "--unlabelled", "pool.txt", "-o", "m.fg")
    assert embed(["buy a car"]).made_by[0].id == str(encoder("sentence"))
