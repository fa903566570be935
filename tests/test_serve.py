import asyncio
import json
import os
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from servers import eventually
from starlette.exceptions import HTTPException
from worlds import write_sentences, write_squares

import fieldguide
from fieldguide.base import limits
from fieldguide.web.server.answers import Answerer
from fieldguide.web.server.batching import Batcher

UNREADABLE = {"label": None, "confidence": None, "status": "unreadable", "guess": None}


def predictions(running, inputs, **headers):
    status, answer = running.request("/predict", {"inputs": inputs}, **headers)
    assert status == 200
    return answer["predictions"]


def assert_same(answers, expected):
    assert [(one["label"], one["status"], one["guess"]) for one in answers] == list(
        zip(expected.label, expected.status, expected.guess, strict=True)
    )
    assert [one["confidence"] for one in answers] == pytest.approx(expected.confidence.tolist(), abs=1e-4)


def form(*files):
    head = b'--cut\r\nContent-Disposition: form-data; name="files"; filename="../x.png"\r\n\r\n'
    return b"".join(head + file + b"\r\n" for file in files) + b"--cut--\r\n"


def test_texts_get_what_classify_gives_and_nothing_is_stored(cli, server, encoder, tmp_path):
    write_sentences()
    cli("train", "texts.csv", "--classes", "intents.csv", "--encoder", encoder("sentence"), "-o", "m.fg")
    running = server("serve", "m.fg", "--min-confidence", 0.5)
    files = {path: path.stat().st_mtime_ns for path in Path(os.environ["FIELDGUIDE_CACHE"]).rglob("*")}
    texts = ["please buy my car now now", "fix the house", "red green blue", "texts.csv"]
    with ThreadPoolExecutor(8) as clients:
        answers = [rows[0] for rows in clients.map(lambda text: predictions(running, [text]), texts * 8)]
    assert files == {path: path.stat().st_mtime_ns for path in Path(os.environ["FIELDGUIDE_CACHE"]).rglob("*")}
    classifier = fieldguide.load("m.fg")
    assert_same(answers, classifier.classify(texts * 8, min_confidence=0.5))
    assert set(answers[0]) == set(UNREADABLE)

    row = fieldguide.embed(texts[:1], encoder("sentence")).items[0].tolist()
    mixed = predictions(running, ["", None, texts[0], 7, row, {"a": 1}, "x" * 100_001, "\ud800 car"])
    assert [one["status"] == "unreadable" for one in mixed] == [True, True, False, True, False, True, True, False]
    assert mixed[0] == UNREADABLE | {"reason": "the text is empty"}
    assert mixed[2]["guess"] == mixed[4]["guess"] == answers[0]["guess"]
    assert running.request("/classes")[1]["classes"] == classifier.classes_.tolist()
    assert running.stop() == ""


def test_photos_are_uploaded_and_never_named(cli, server):
    write_squares()
    cli("train", "train", "--classes", "squares.csv", "--encoder", "pixels", "-o", "m.fg")
    running, paths = server("serve", "m.fg"), [Path("test/red top/0.png"), Path("test/grey left/0.png")]
    body = form(paths[0].read_bytes(), b"not a photo", paths[1].read_bytes() + bytes(2_000_000))
    _, answer = running.request("/predict", body, content_type="multipart/form-data; boundary=cut")
    assert_same(answer["predictions"][::2], fieldguide.load("m.fg").classify(paths))
    assert answer["predictions"][1] == UNREADABLE | {"reason": "not an image"}
    _, alone = running.request("/predict", paths[0].read_bytes(), content_type="image/png")
    assert alone["predictions"][0]["guess"] == answer["predictions"][0]["guess"]

    named = predictions(running, [str(paths[0]), str(paths[0].resolve()), paths[0].resolve().as_uri(), "missing.png"])
    assert named == [UNREADABLE | {"reason": "the model takes uploaded photos, or lists of 3072 numbers"}] * 4
    for body, status in ((form(*[b"x"] * (limits.REQUEST_INPUTS + 1)), 413), (b"--cut\r\nContent-", 400), (b"?", 400)):
        assert running.request("/predict", body, content_type="multipart/form-data; boundary=cut")[0] == status


def test_bad_requests_are_refused_and_the_schema_names_every_refusal(trained, server, world):
    running, row = server("serve", "model.fg"), world.X_test[0].tolist()
    described = running.request("/openapi.json")[1]["paths"]
    assert [running.request(path)[0] for path in described] == [200, 200, 405]
    for status, body, headers in [
        (400, b"{", {}),
        (400, b"\xff\xfe\x00", {}),
        (400, b"[" * 100_000, {}),
        (400, b"[]", {}),
        (400, {"inputs": "one"}, {}),
        (400, {"inputs": [row]}, {"host": "evil.example:8000"}),
        (400, {"inputs": [row]}, {"host": "127.0.0.1.evil.example"}),
        (403, {"inputs": [row]}, {"origin": "http://localhost:1"}),
        (403, {"inputs": [row]}, {"origin": "null"}),
        (413, {"inputs": [1] * (limits.REQUEST_INPUTS + 1)}, {}),
        (413, b"", {"content_length": str(limits.REQUEST_BYTES + 1)}),  # before any of it is sent
        (413, iter([bytes(limits.REQUEST_BYTES + 1)]), {}),  # of unstated length
    ]:
        refusal = running.request("/predict", body, **headers)
        assert (refusal[0], list(refusal[1])) == (status, ["error"])
        assert str(status) in described["/predict"]["post"]["responses"]
    assert predictions(running, []) == []
    for host in ("localhost", "LOCALHOST:9000", "[::1]:80", "[::1]"):
        assert predictions(running, [row], host=host)[0]["status"] == "ok"


JSON = st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=5)


@pytest.fixture(scope="module")
def answerer(world):
    return Answerer(world.fit("gaussian").predictor_, 0.0, 0.99, "cpu")


@given(odd=JSON, value=st.floats() | st.sampled_from([10**400, 1e38, True, "1", None]))
def test_a_bad_input_never_changes_its_neighbours_answer(answerer, world, odd, value):
    row = world.X_test[0].tolist()
    answers = answerer([odd, row, [value, *row[1:]]])
    assert answers[0]["status"] == "unreadable"
    assert answers[1] == pytest.approx(answerer([row])[0], abs=1e-5)
    json.dumps(answers, allow_nan=False)


def test_a_token_is_needed_beyond_loopback_and_then_checked(trained, server, world):
    assert "FIELDGUIDE_TOKEN" in trained.refuses("serve", "model.fg", "--host", "0.0.0.0")
    assert "FIELDGUIDE_TOKEN" in trained.refuses("serve", "model.fg", "--host", "")
    running, body = server("serve", "model.fg", FIELDGUIDE_TOKEN="s3cret"), {"inputs": world.X_test[:1].tolist()}
    for header in ("", "Bearer wrong", "s3cret", "Bearer \xe9", "Bearer s3cret"):
        statuses = {running.request(*asked, authorization=header)[0] for asked in [("/predict", body), ("/classes",)]}
        assert statuses == {200 if header == "Bearer s3cret" else 401}
    assert running.request("/health") == (200, {"status": "ok", "model": "current"})


def test_mistakes_at_the_start_are_plain(trained):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another" in trained.refuses("serve", "model.fg", "--port", taken.getsockname()[1])
    assert "classes.csv is not a fieldguide model" in trained.refuses("serve", "classes.csv", "--port", 0)
    assert "65535" in trained.refuses("serve", "model.fg", "--port", 70000)


def test_a_changed_file_takes_over_and_a_bad_one_does_not_while_no_request_fails(trained, server, world):
    running, row, done = server("serve", "model.fg"), world.X_test[0].tolist(), threading.Event()
    old = predictions(running, [row])[0]["guess"]

    def client():
        guesses = []
        while not done.wait(0.01):
            guesses.append(predictions(running, [row])[0]["guess"])
        return guesses

    with ThreadPoolExecutor(1) as thread:
        asking = thread.submit(client)
        try:
            trained("rename", "model.fg", old, "renamed")
            eventually(lambda: "renamed" in running.request("/classes")[1]["classes"])
            shutil.copy("model.fg", "good.fg")
            for spoil in (lambda: Path("model.fg").write_bytes(b"half a file"), Path("model.fg").unlink):
                spoil()
                eventually(lambda: running.request("/health")[1] == {"status": "ok", "model": "stale"})
                shutil.copy("good.fg", "model.fg")
                eventually(lambda: running.request("/health")[1]["model"] == "current")
        finally:
            done.set()
    assert list(dict.fromkeys(asking.result())) == [old, "renamed"]
    assert running.stop().count("Kept the old model") == 2


def test_a_request_under_way_is_finished_before_it_stops(trained, server, world):
    running, body = server("serve", "model.fg"), json.dumps({"inputs": world.X_test[:1].tolist()}).encode()
    connection = running.connection()
    connection.request("POST", "/predict", body[:9], {"content-length": str(len(body))})
    running.request("/health")
    running.process.terminate()

    def is_closed():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", running.address.port)) != 0

    eventually(is_closed)
    connection.send(body[9:])
    assert connection.getresponse().status == 200
    assert running.process.wait(60) == 0


def test_waiting_requests_share_a_batch_and_a_full_queue_refuses(monkeypatch):
    monkeypatch.setattr(limits, "QUEUED_INPUTS", 5)
    batches = []

    def answer(items):
        batches.append(items)
        return [1 / item for item in items]

    async def main():
        batcher = Batcher(answer)
        worker = asyncio.create_task(batcher.work())
        results = await asyncio.gather(*map(batcher.answers, [[1], [2, 4], [], [5, 8], [10]]), return_exceptions=True)
        with pytest.raises(ZeroDivisionError):
            await batcher.answers([0])
        results.append(await batcher.answers([10] * 5))
        with batcher.admitted(limits.QUEUED_BYTES), pytest.raises(HTTPException, match="503"), batcher.admitted(1):
            pass
        worker.cancel()
        return results

    *answered, refused, later = asyncio.run(main())
    assert (answered, batches[0]) == ([[1], [0.5, 0.25], [], [0.2, 0.125]], [1, 2, 4, 5, 8])
    assert (refused.status_code, later) == (503, [0.1] * 5)
