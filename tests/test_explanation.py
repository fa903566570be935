import numpy as np
import pytest
from worlds import METHODS, World, write_sentences, write_squares

from fieldguide import ZeroShotClassifier, embed


@pytest.mark.parametrize("method", METHODS)
def test_neutralising_the_top_attributes_shrinks_the_margin_far_more_than_random_ones(method):
    world = World(seen=60, attributes=20, samples=10)
    classifier, average = world.fit(method), world.descriptors[:60].mean(0)
    unseen = classifier.predictor_.only(world.names[60:].tolist())
    X, _ = world.draw(range(60, 66), 4)
    losses = []
    for x, explanation in zip(X, classifier.explain(X, predictor=unseen), strict=True):
        top = [int(name.split()[1]) for name, _ in explanation.attributes]
        margins = []
        for hidden in (top, world.rng.choice(20, 3, replace=False)):
            pair = {
                name: np.where(np.isin(range(20), hidden), average, world.classes[name])
                for name in (explanation.label, explanation.runner_up)
            }
            scores = classifier.add_classes(pair, replace=True).predictor_.only(list(pair)).decision_function([x])[0]
            margins.append((scores[0] - scores[1]) * (1 if explanation.label < explanation.runner_up else -1))
            classifier.add_classes(world.classes, replace=True)
        assert explanation.decided_by == "descriptor"
        assert explanation.descriptor_margin == pytest.approx(explanation.margin, abs=1e-3)
        losses.append(explanation.margin - np.array(margins))
    by_top, by_random = np.mean(losses, 0)
    assert by_top > 2.5 * max(by_random, 0.1)


def test_it_says_when_examples_decided():
    world = World()
    classes = world.classes | {"class 1": world.descriptors[0] + 1e-3}
    classifier = ZeroShotClassifier(classes).fit(world.X, world.y)
    (explanation,) = classifier.explain(world.means[[1]], predictor=classifier.predictor_.only(["class 0", "class 1"]))
    assert (explanation.label, explanation.decided_by) == ("class 1", "examples")
    assert "decided by examples" in str(explanation)


def test_attributes_are_named(cli):
    write_squares()
    cli("train", "train", "--classes", "squares.csv", "--encoder", "pixels", "-o", "m.fg")
    options = ("m.fg", "test/red left/0.png", "--explain", "--only", "red left", "--only")
    assert "favoured by colour=red" in cli("predict", *options, "green left")
    assert (
        cli.json("predict", *options, "red right")["predictions"][0]["explanation"]["attributes"][0][0] == "place=left"
    )


def test_a_described_class_leans_on_related_seen_ones(cli, encoder):
    write_sentences()
    cli("train", "texts.csv", "--classes", "intents.csv", "--encoder", encoder("sentence"), "-o", "m.fg")
    (row,) = cli.json("predict", "m.fg", "--text", "please find my phone", "--explain")["predictions"]
    assert row["label"] == "find_phone"
    assert set(row["explanation"]["leans_on"][0][0].split("_")) & {"find", "phone"}


def test_with_names_alone_the_descriptors_give_the_whole_margin(encoder):
    model = ZeroShotClassifier(["red car", "blue house"], encoder=encoder("sentence"), inputs="texts").fit([])
    (explanation,) = model.explain(embed(["buy a red car"], encoder("sentence")).items)
    assert explanation.descriptor_margin == pytest.approx(explanation.margin, rel=1e-3)
