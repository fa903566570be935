"""Texts in Latin letters that are not English."""

import warnings

import pytest
from worlds import write_rows

import fieldguide
from fieldguide import FieldguideWarning, ZeroShotClassifier
from fieldguide.encoders import DEFAULT_ENCODERS
from fieldguide.encoders.text.language import other_language

GERMAN = ["Ich möchte ein Auto kaufen, aber nicht heute", "Mein Telefon ist kaputt und muss repariert werden"]
SPANISH = ["Quiero comprar un coche para mi familia", "Necesito arreglar el teléfono de la oficina"]
ENGLISH = ["buy a red car now, before prices go up again", "fix a broken phone screen at home"]
NAMES = ["buy car", "fix phone"]

pytestmark = pytest.mark.filterwarnings("ignore:.*cannot read")  # the tiny encoders know few words


@pytest.fixture
def defaults(encoder, monkeypatch):
    english, multilingual = str(encoder("sentence")), str(encoder("wide sentence"))
    monkeypatch.setitem(DEFAULT_ENCODERS, "texts", english)
    monkeypatch.setitem(DEFAULT_ENCODERS, "other scripts", multilingual)
    return english, multilingual


def encoder_of(classifier):
    return classifier.predictor_.inputs.encoder.id


def test_the_language_is_that_of_a_good_share_of_the_texts():
    with_few_german = ["please help me with my card"] * 9 + GERMAN
    surveys = (GERMAN, SPANISH, ENGLISH, with_few_german, ["ok"])
    assert [other_language(texts) for texts in surveys] == ["de", "es", None, None, None]


def test_the_first_texts_choose_the_encoder_unless_one_was_named(defaults, tmp_path):
    english, multilingual = defaults
    assert encoder_of(ZeroShotClassifier().fit(ENGLISH, NAMES)) == english
    assert encoder_of(ZeroShotClassifier().fit(GERMAN, NAMES)) == multilingual
    ZeroShotClassifier(NAMES, inputs="texts").fit([]).save(tmp_path / "m.fg")
    assert encoder_of(fieldguide.load(tmp_path / "m.fg").adapt(SPANISH)) == multilingual
    assert encoder_of(fieldguide.load(tmp_path / "m.fg").partial_fit(GERMAN, NAMES)) == multilingual
    with pytest.warns(FieldguideWarning, match="reads only English"):
        assert encoder_of(ZeroShotClassifier(NAMES, encoder=english).fit([]).adapt(GERMAN)) == english


def test_later_inputs_in_another_language_are_pointed_out(defaults, cli):
    classifier = ZeroShotClassifier().fit(ENGLISH, NAMES)
    with warnings.catch_warnings(action="error"):
        classifier.predict(ENGLISH)
    classifier.save("m.fg")
    write_rows("later.csv", [["text"], *zip(GERMAN)])
    cli("predict", "m.fg", "later.csv")
    assert "language 'de'" in cli.err
