"""The demo's data: accented letters, drawn in the fonts that Matplotlib ships."""

import csv
import importlib.util
import unicodedata
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

BASES = "acegilnorsuyz"
ACCENTS = {
    "plain": "",
    "acute": "\u0301",
    "grave": "\u0300",
    "circumflex": "\u0302",
    "tilde": "\u0303",
    "diaeresis": "\u0308",
    "caron": "\u030c",
    "macron": "\u0304",
    "dot": "\u0307",
    "breve": "\u0306",
}
FONTS = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono", "DejaVuSansMono-Bold", "DejaVuSerif", "DejaVuSerif-Bold")
TRAINING_COPIES, TEST_COPIES = 3, 1
SIZE, OVERSAMPLING = 32, 3


def write_letters(folder: Path) -> list[str]:
    """Write ``train/``, ``test/`` and ``letters.csv``. Returns the unseen letters, which only ``test/`` shows."""
    matplotlib = importlib.util.find_spec("matplotlib")  # importing it would take longer than the drawing
    assert matplotlib is not None
    assert matplotlib.origin is not None
    font_folder = Path(matplotlib.origin).parent / "mpl-data" / "fonts" / "ttf"
    fonts = [ImageFont.truetype(font_folder / f"{name}.ttf", 26 * OVERSAMPLING) for name in FONTS]
    letters = [
        (letter, base, accent)
        for base in BASES
        for accent, mark in ACCENTS.items()
        if len(letter := unicodedata.normalize("NFC", base + mark)) == 1
    ]
    rng = np.random.default_rng(0)
    unseen = [letter for letter, _, accent in letters if accent != "plain"][2::5]
    for letter, _, _ in letters:
        for part, copies in (("train", 0 if letter in unseen else TRAINING_COPIES), ("test", TEST_COPIES)):
            for number, font in enumerate(fonts * copies):
                (folder / part / letter).mkdir(parents=True, exist_ok=True)
                _drawn(letter, font, rng).save(folder / part / letter / f"{number}.png")
    with (folder / "letters.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("letter", "base", "accent"), *letters])
    return unseen


def _drawn(letter: str, font: ImageFont.FreeTypeFont, rng: np.random.Generator) -> Image.Image:
    """Slightly shifted and turned, so that no two pictures are the same."""
    image = Image.new("L", (SIZE * OVERSAMPLING,) * 2, 255)
    ImageDraw.Draw(image).text((16 * OVERSAMPLING, 25 * OVERSAMPLING), letter, 0, font, "ms")
    shift = tuple(rng.uniform(-0.8, 0.8, 2) * OVERSAMPLING)
    return image.rotate(rng.uniform(-3, 3), Image.Resampling.BILINEAR, translate=shift, fillcolor=255).reduce(
        OVERSAMPLING
    )
