"""Replacing a file, and sorting photos into folders."""

import errno
import os
import shutil
import stat
import struct
import sys
from pathlib import Path

import numpy as np
import pytest

import fieldguide
from fieldguide.base import files
from fieldguide.prediction.predictions import Predictions
from fieldguide.report import sorting

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's ACLs or /proc")


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def acl(colleague, group):
    """As `setfacl -m u:1234:COLLEAGUE,g::GROUP,m::rw` leaves it on a file of mode 600."""
    entries = [(1, 6, -1), (2, colleague, 1234), (4, group, -1), (16, 6, -1), (32, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def set_acl(path, value, kind="access"):
    Path(path).touch()
    try:
        os.setxattr(path, f"system.posix_acl_{kind}", value)
    except OSError:
        pytest.skip("this file system has no ACLs")


def access_after_update(path, like=None):
    with files.replacing(path, like) as scratch:
        scratch.write_text("new")
    return stat.S_IMODE(os.stat(path).st_mode), os.getxattr(path, files.ACL) if files.ACL in os.listxattr(
        path
    ) else None


@linux_only
def test_an_update_keeps_an_acl_and_gives_nobody_more():
    set_acl("shared", acl(colleague=6, group=0))
    assert access_after_update("shared") == access_after_update("copy", like="shared") == (0o660, acl(6, 0))
    set_acl("stricter", acl(colleague=4, group=6))
    assert access_after_update("stricter", like="shared") == (0o660, acl(4, 0))
    Path("plain").touch()
    Path("plain").chmod(0o660)
    assert access_after_update("copy", like="plain") == access_after_update("plain", like="shared") == (0o600, None)


@linux_only
def test_only_a_new_file_takes_the_folders_acl():
    Path("old").touch()
    Path("old").chmod(0o640)
    set_acl(".", acl(colleague=6, group=0), "default")
    assert (access_after_update("old"), access_after_update("new")) == ((0o640, None), (0o660, acl(6, 0)))


@linux_only
def test_a_colleagues_group_does_not_get_the_owning_groups_access(monkeypatch):
    set_acl("shared", acl(colleague=6, group=4))
    if os.geteuid() != 0:
        pytest.skip("needs a file of another group")
    os.chown("shared", -1, 4321)
    monkeypatch.setattr(os, "chown", lambda *_: None)
    assert access_after_update("shared") == (0o660, acl(6, 0))


def test_on_windows_the_scratch_folder_is_ordinary_and_a_reader_is_waited_for(monkeypatch):
    def replace_unless_open(*paths):
        if next(is_open):
            raise PermissionError
        replace(*paths)

    replace, is_open = os.replace, iter([True, True, False, *[True] * 1000])
    monkeypatch.setattr(files, "IS_WINDOWS", True)
    monkeypatch.setattr(os, "replace", replace_unless_open)
    monkeypatch.setattr(files.time, "sleep", lambda _: None)
    Path("ordinary").mkdir()
    with files.replacing("file") as scratch:
        assert scratch.parent.stat().st_mode == os.stat("ordinary").st_mode
        scratch.write_text("first")
    with pytest.raises(PermissionError), files.replacing("file") as scratch:
        scratch.write_text("second")
    assert Path("file").read_text() == "first"


@linux_only
def test_a_loaded_model_keeps_its_file_neither_open_nor_mapped(world, tmp_path):
    world.fit().save("m.fg")
    for load in (fieldguide.Predictor.load, fieldguide.load):
        model = load("m.fg")
        assert str(tmp_path) not in Path("/proc/self/maps").read_text()
        assert not any(link.resolve().name == "m.fg" for link in list(Path("/proc/self/fd").iterdir()))
        model.predict(world.X_test)


@pytest.mark.parametrize("name", ["a" * 241, "a" * 242, "é" * 127 + "a"], ids=["241", "242", "255"])
def test_a_model_may_have_the_longest_name(world, name):
    Path(f"{files._hidden_name(Path(name))}.0123abcd.tmp").mkdir()
    world.fit().save(name)
    assert [path.name for path in Path().iterdir() if path.suffix != ".lock"] == [name]


def photos(count, name="p.png"):
    paths = [Path(f"camera {number}", name) for number in range(count)]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.write_text(str(path))
    return paths


def sort(paths, labels):
    predictions = Predictions(np.array(labels, object)[:, None], np.ones((len(paths), 1)), np.zeros(len(paths)), {})
    return fieldguide.sort_into("out", paths, predictions)


def test_labels_keep_their_own_folders_across_runs():
    labels = ["A/B", "A:B", "A_B", "a_b", "unsure", "unsure-2", "Unsure", "x" * 70, "x" * 71]
    paths = photos(len(labels))
    assert [sort([path], [label]) for path, label in zip(paths, labels, strict=True)] == [1] * len(labels)
    assert len({name.casefold() for name in os.listdir("out")}) == len(labels)
    assert sort(paths, labels) == 0


def test_photos_of_the_longest_name_are_numbered():
    paths = photos(3, "é" * 125 + "a.png")
    assert (sort(paths, ["a"] * 3), sort(paths, ["a"] * 3), len(os.listdir("out/a"))) == (3, 0, 3)


def test_namesakes_are_each_looked_at_once(monkeypatch):
    looks, numbered = [], sorting._numbered
    monkeypatch.setattr(sorting, "_numbered", lambda *given: looks.append(given) or numbered(*given))
    paths = photos(20)
    assert (sort(paths[:10] * 2, ["a"] * 20), sort(paths[::-1], ["a"] * 20), len(looks)) == (10, 10, 30)


@pytest.mark.parametrize("has_links", [True, False])
def test_a_copy_appears_only_when_whole_and_never_over_another_file(monkeypatch, has_links):
    def copy_while_another_run_does(photo, scratch):
        seen.append(sorted(path.name for path in Path("out/a").glob("p*")))
        Path("out/a/p.png").write_text("theirs")
        copy(photo, scratch)

    def refuse(*_):
        raise OSError(errno.EPERM, "no links")

    seen, copy = [], shutil.copyfile
    monkeypatch.setattr(shutil, "copyfile", copy_while_another_run_does)
    if not has_links:
        monkeypatch.setattr(os, "link", refuse)
    Path("out/a/.killed.png.0123abcd.tmp").mkdir(parents=True)
    assert (sort(paths := photos(1), ["a"]), seen) == (1, [[], ["p.png"]])
    assert {path.name: path.read_text() for path in Path("out/a").iterdir()} == {
        "p.png": "theirs",
        "p-2.png": paths[0].read_text(),
    }
