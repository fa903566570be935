"""Check that `pip install .` is small, and that it runs a text job and a photo job with the default encoders."""

import json
import os
import subprocess
import sys
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_image

MOST_MEGABYTES = 800


def fieldguide(*words):
    return json.loads(subprocess.run(["fieldguide", *words, "--json"], stdout=subprocess.PIPE, check=True).stdout)


def guesses(*words):
    return [row["guess"] for row in fieldguide("predict", *words)["predictions"]]


installed = [package for package in distributions() if package.name not in ("pip", "setuptools")]
megabytes = sum(file.locate().stat().st_size for package in installed for file in package.files) / 1e6
print(f"The install takes {megabytes:.0f} MB.")
assert megabytes <= MOST_MEGABYTES or "lowest" in sys.argv[2:]  # the oldest ONNX Runtime brings 73 MB of SymPy
assert find_spec("torch") is None
os.chdir(sys.argv[1])

Path("topics.txt").write_text("billing\nlogin problem\nlate delivery\n")
fieldguide("train", "--classes", "topics.txt", "--inputs", "texts", "-o", "texts.fg")
texts = ["--text", "I was charged twice", "--text", "my parcel has not come"]
assert guesses("texts.fg", *texts) == ["billing", "late delivery"]
fieldguide("export", "texts.fg", "-o", "texts.onnx")

for name, label in (("china", "temple"), ("flower", "flower")):
    Path("photos", label).mkdir(parents=True)
    photo = load_sample_image(f"{name}.jpg")
    Image.fromarray(np.fliplr(photo)).save(f"{label}.png")
    for margin in range(0, 100, 20):
        Image.fromarray(photo[margin:, margin:]).save(f"photos/{label}/{margin}.png")
Path("kinds.csv").write_text("class,petals,roof\ntemple,no,yes\nflower,yes,no\n")
fieldguide("train", "photos", "--classes", "kinds.csv", "-o", "photos.fg")
assert guesses("photos.fg", "temple.png", "flower.png") == ["temple", "flower"]

on_a_gpu = ["fieldguide", "predict", "photos.fg", "temple.png", "--device", "cuda"]
refusal = subprocess.run(on_a_gpu, capture_output=True, text=True)
assert (refusal.returncode, 'pip install ".[torch]"' in refusal.stderr) == (2, True)
