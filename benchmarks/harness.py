"""What the sections share: where the data is, the baseline's times, and running a command cold."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from unittest.mock import patch

from fieldguide.data.xlsa17 import read_benchmark

# The benchmarks' own data has a few rows in both the training and the test set.
warnings.filterwarnings("ignore", ".*were in the training data")

RESNET, DINO, SIGLIP = "timm/resnet50.tv_in1k", "facebook/dinov2-small", "google/siglip-base-patch16-224"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MPNET = "sentence-transformers/all-mpnet-base-v2"
SETS = {"CUB, attributes": ("CUB", None), "CUB, sentences": ("CUB", "sent_splits.mat"), "Flowers": ("FLO", None)}
SIZES = {"SUN size (simulated)": ("SUN-simulated", None), "AWA2 size (simulated)": ("AWA2-simulated", None)}
# Runs a command, and on leaving reports its peak memory, in the kilobytes that Linux counts in.
MEASURED = (
    "import atexit, re, sys; from fieldguide.cli import main; "
    "atexit.register(lambda: print(re.search(r'VmHWM:.*', open('/proc/self/status').read())[0], "
    "file=sys.stderr)); "
    "sys.exit(main(sys.argv[1:]))"
)


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: str

    @property
    def result(self):
        return json.loads(self.output)


@dataclass(frozen=True)
class Bench:
    data: Path
    yardstick: Path | None
    scratch: Path
    docs: Path

    def folder(self, name):
        return self.data / "xlsa17" / (SETS | SIZES)[name][0]

    def read(self, name):
        return read_benchmark(self.folder(name), (SETS | SIZES)[name][1])

    def arguments(self, name):
        """DIR and --descriptors."""
        descriptors = (SETS | SIZES)[name][1]
        return [self.folder(name), *(["--descriptors", self.folder(name) / descriptors] if descriptors else [])]

    def command(self, *words):
        """Run `fieldguide` in a new process."""
        started = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-c", MEASURED, *map(str, words)],
            capture_output=True,
            text=True,
            cwd=self.scratch,
            check=False,
        )
        seconds = time.perf_counter() - started
        if done.returncode:
            raise SystemExit(done.stderr)
        return Run(seconds, int(re.search(r"VmHWM:\s*(\d+)", done.stderr)[1]) / 1e3, done.stdout)

    @cache  # noqa: B019 (there is one Bench)
    def baseline(self, name, method):
        """Seconds for the published 50 epochs in plain PyTorch, scaled up from a few."""
        epochs = 2 if name in SIZES else 5
        if self.yardstick is None:
            options = ["--preset", "notebook", "--set", f"epochs={epochs}", "--set", "calibrate=false", "--json"]
            return (
                self.command("bench", "zsl", *self.arguments(name), "--method", method, *options).result["fit_seconds"]
                * 50
                / epochs
            )
        words = [sys.executable, self.yardstick, *self.arguments(name), "--method", method, "--epochs", epochs]
        return json.loads(subprocess.check_output(list(map(str, words))))["fit_seconds"]


@contextmanager
def empty_cache():
    with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, FIELDGUIDE_CACHE=empty):
        yield


def in_floats():
    """Within it, encoders run in float32."""
    return patch.dict(os.environ, FIELDGUIDE_INT8="0")


def changes_with_other_values(constants, score):
    """A row for each constant, from a mapping of modules to the values to try for each name."""
    now, rows = score(), []
    for module, tried in constants.items():
        for name, values in tried.items():
            changes = []
            for value in values:
                with patch.object(module, name, value):
                    changes.append(f"{value}: {score() - now:+.1f}")
            rows.append([f"`{name}`", str(getattr(module, name)), "; ".join(changes)])
    return rows


def best_seconds(work, repeats=3):
    """The shortest of a few runs."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)
