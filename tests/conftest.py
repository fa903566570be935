import json
import os
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from servers import server  # noqa: F401 (a fixture)
from tiny_encoders import encoder  # noqa: F401 (a fixture)
from worlds import World

from fieldguide import MultiLabelClassifier, ZeroShotClassifier
from fieldguide.cli import main
from fieldguide.encoders import identity

settings.register_profile(
    "seeded", derandomize=True, max_examples=40, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # some tests import ONNX Runtime themselves


def pytest_configure(config):
    """Workers that each start a thread for every core take four times as long."""
    if getattr(config.option, "numprocesses", None):
        os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("FIELDGUIDE_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="module", autouse=True)
def fewer_pixels(request):
    """Fitting is cubic in the features, so `pixels` gives a quarter of them, but where it is itself under test."""
    with pytest.MonkeyPatch.context() as patch:
        if request.path.stem not in ("test_cli", "test_images", "test_cache", "test_encoders", "test_export"):
            smaller = replace(identity.PIXELS.images, resize=[16, 16])
            patch.setattr(identity, "PIXELS", replace(identity.PIXELS, images=smaller))
        yield


@pytest.fixture(scope="session", autouse=True)
def private_converted_encoders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_ASSETS_CACHE", folder := str(tmp_path_factory.mktemp("assets")))
        patch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", folder)
        yield


@pytest.fixture(scope="session")
def world():
    return World()


@pytest.fixture(scope="session")
def checked():
    """A ``classifier`` and a ``tagger`` that have learned ``(none)`` and have a check sample, and new inputs ``X``."""
    world = World(seen=8, unseen=2, noise=1.3)

    def traffic(count):
        X, y = world.draw(range(10), count)
        return X, np.where(np.isin(y, world.names[8:]), "(none)", y)

    learned, aside = traffic(20), traffic(30)
    classifier, tagger = (kind().fit(*learned).check(*aside) for kind in (ZeroShotClassifier, MultiLabelClassifier))
    return SimpleNamespace(classifier=classifier, tagger=tagger, learned=learned, X=traffic(20)[0])


class Cli:
    """Runs commands in this process."""

    def __init__(self, capsys):
        self.capsys = capsys

    def __call__(self, *words, status=0):
        self.capsys.readouterr()
        try:
            returned = main([str(word) for word in words])
        except SystemExit as stop:
            returned = stop.code
        self.out, self.err = self.capsys.readouterr()
        assert returned == status, self.err
        return self.out

    def json(self, *words):
        return json.loads(self(*words, "--json"))

    def refuses(self, *words):
        """The error message of a command that must fail as a user's mistake does."""
        assert self(*words, status=2) == ""
        assert len(self.err.splitlines()) <= 2
        return self.err


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Cli(capsys)


@pytest.fixture
def trained(cli, world):
    """A folder with train.npz, test.npz, classes.csv and model.fg."""
    world.write()
    cli("train", "train.npz", "--classes", "classes.csv", "-o", "model.fg")
    return cli
