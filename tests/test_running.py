"""Threads, forks, moved folders, file modes and killed writes."""

import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from worlds import write_squares

import fieldguide
from fieldguide import InputError, ZeroShotClassifier
from fieldguide.encoders.runtime import network

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs fork and file modes")


def python(code):
    environment = os.environ | {"OMP_NUM_THREADS": "2", "PYTHONPATH": str(Path(fieldguide.__file__).parent.parent)}
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=environment, check=False)


def test_threads_may_make_the_first_calls_and_a_forked_worker_answers(cli, encoder):
    ZeroShotClassifier(["buy car", "fix phone"], encoder=encoder("sentence")).fit([]).save("m.fg")
    done = python("""
import multiprocessing
from concurrent.futures import ThreadPoolExecutor
import fieldguide

model = fieldguide.Predictor.load("m.fg")
answers = ThreadPoolExecutor(6).map(lambda n: model.predict([f"fix my phone {n}"])[0], range(6))
assert set(answers) == {"fix phone"}
model.predict([f"help {n}" for n in range(500)])
worker = multiprocessing.get_context("fork").Process(
    target=model.predict, args=([f"now {n}" for n in range(500)],), daemon=True
)
worker.start()
worker.join(30)
assert worker.exitcode == 0
""")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("model", "folder"), [("m.fg", "encoder"), ("models/m.fg", "encoders/small")])
def test_a_model_moves_together_with_its_encoder(cli, encoder, model, folder):
    shutil.copytree(encoder("sentence"), f"old/{folder}")
    Path("old/models").mkdir()
    ZeroShotClassifier(["buy car", "fix phone"], encoder=f"old/{folder}").fit([]).save(f"old/{model}")
    Path("old").rename("new")
    assert fieldguide.load(f"new/{model}").add_classes(["sell house"]).predict(["sell my house"])[0] == "sell house"
    Path(f"new/{folder}/modules.json").write_text("[]")
    network._runner.cache_clear()  # as in a new process
    assert "gone or has changed" in cli.refuses("predict", f"new/{model}", "--text", "find my car")


def test_force_overwrites_no_photo_or_shard_of_the_data(cli):
    write_squares(copies=1)
    Path("train/0.parquet").write_text("a shard")
    for output in ("train/blue left/0.png", "train/0.parquet"):
        assert "one of the inputs" in cli.refuses("train", "train", "--classes", "squares.csv", "-o", output, "--force")


def test_a_read_only_model_is_not_updated(trained):
    Path("model.fg").chmod(0o444)
    before = Path("model.fg").read_bytes()
    assert "read-only" in trained.refuses("learn", "model.fg", "test.npz")
    with pytest.raises(InputError, match="read-only"):
        fieldguide.load("model.fg").save("model.fg")
    assert Path("model.fg").read_bytes() == before


@pytest.mark.parametrize("output", [(), ("-o", "new.fg")])
def test_an_update_keeps_the_mode_owner_and_group_and_syncs_the_folder(trained, output, monkeypatch):
    Path("model.fg").chmod(0o640)
    if os.geteuid() == 0:
        os.chown("model.fg", 1234, 4321)
    synced, before = [], os.stat("model.fg")
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(stat.S_IFMT(os.fstat(descriptor).st_mode)))
    trained("remove", "model.fg", "class 1", *output)
    after = os.stat(output[1] if output else "model.fg")
    assert (after.st_mode, after.st_uid, after.st_gid) == (before.st_mode, before.st_uid, before.st_gid)
    assert synced == [stat.S_IFREG, stat.S_IFDIR]


def test_what_a_killed_write_left_goes_at_the_next_update(trained):
    python("""
import os, signal, fieldguide
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
fieldguide.load("model.fg").save("model.fg")
""")
    (left,) = Path().glob(".model.fg.*.tmp")
    assert stat.S_IMODE(left.stat().st_mode) == 0o700
    for name in (".model.fg.0123abcd.tmp", ".other.fg.0123abcd.tmp"):
        Path(name).write_text("samples")
    trained("remove", "model.fg", "class 1")
    assert [path.name for path in Path().glob(".*.tmp")] == [".other.fg.0123abcd.tmp"]
