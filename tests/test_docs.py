"""Run the examples of the how-to pages: their `sh` blocks through the command line, and their `python` blocks."""

import re
import shlex
from pathlib import Path

import pytest
from PIL import Image
from worlds import read_rows, write_rows, write_sentences, write_squares

from fieldguide import encoders
from fieldguide.data import letters
from fieldguide.methods.networks import recipe

ROOT = Path(__file__).parent.parent
HOW_TOS = ["photos", "texts", "embeddings", "keep-learning", "evaluate", "papers", "deploy"]
HOW_TOS += ["unlabelled", "novelty", "labelling", "multi-label", "../README"]


def run_examples(page, cli, monkeypatch):
    """test_distributed.py runs those of scale-out.md on its cluster, and test_cli.py runs the demo at its full size."""
    monkeypatch.setattr(letters, "BASES", "acen")
    monkeypatch.setattr(letters, "FONTS", letters.FONTS[:2])
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text("utf-8"), re.DOTALL)
    assert blocks
    names = {}
    for language, code in blocks:
        if language == "python":
            exec(code, names)
        else:
            for line in code.splitlines():
                cli(*shlex.split(line)[1:])


@pytest.mark.parametrize("page", HOW_TOS)
def test_the_examples_run(page, cli, world, encoder, monkeypatch):
    monkeypatch.setitem(encoders.DEFAULT_ENCODERS, "texts", encoder("sentence"))
    write_sentences()
    write_rows("pool.csv", [row[:1] for row in read_rows("texts.csv")])
    write_rows(
        "tagged.csv", [["text", "labels"], *([text, y.replace(" ", ";")] for text, y in read_rows("texts.csv")[1:])]
    )
    world.write_xlsa17("xlsa17/data/CUB")
    if page == "papers":  # the sizes of the papers take most of the time
        monkeypatch.setattr("fieldguide.evaluation.variance.SYNTHETIC_SIZES", [32])
        preset = recipe._flattened
        monkeypatch.setattr(recipe, "_flattened", lambda path: preset(path) | {"hidden_size": 64})
    if page == "deploy":
        write_squares(copies=3)
        Image.open("test/red left/0.png").resize((70, 50)).save("photo.jpg")
        cli("train", "train", "--classes", "squares.csv", "--encoder", encoder("vision"), "-o", "birds.fg")
        cli("train", "texts.csv", "--classes", "intents.csv", "-o", "intents.fg")
    run_examples(page, cli, monkeypatch)


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]+)#?([^)]*)\)", page.read_text("utf-8")):
        assert (page.parent / target).exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
