import asyncio
import copy
import json
import os
import queue
import re
import shutil
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
import uvicorn
from hypothesis import given
from hypothesis import strategies as st
from servers import Server, eventually
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.routing import Route
from threadpoolctl import threadpool_info, threadpool_limits
from worlds import write_sentences, write_squares

import fieldguide
from fieldguide.base import limits
from fieldguide.data.inputs import Inputs
from fieldguide.encoders import encode, identify
from fieldguide.encoders.runtime import network, store
from fieldguide.prediction.check import Check
from fieldguide.web import hosting
from fieldguide.web.server.answers import answerer_for
from fieldguide.web.server.batching import Batcher
from fieldguide.web.server.reloading import WatchedModel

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

    field = b'--cut\r\nContent-Disposition: form-data; name="top_k"\r\n\r\n2\r\n'
    photo = form(paths[0].read_bytes())
    _, in_form = running.request("/predict", field + photo, content_type="multipart/form-data; boundary=cut")
    assert [len(one["top"]) for one in in_form["predictions"]] == [2]
    assert running.request("/predict?top_k=2", paths[0].read_bytes(), content_type="image/png")[1] == in_form
    for wrong in (field.replace(b"top_k", b"top") + photo, body[:-9], body[:-1000], body[: len(photo) + 9]):
        assert running.request("/predict", wrong, content_type="multipart/form-data; boundary=cut")[0] == 400

    named = predictions(running, [str(paths[0]), str(paths[0].resolve()), paths[0].resolve().as_uri(), "missing.png"])
    assert named == [UNREADABLE | {"reason": "the model takes uploaded photos, or lists of 768 numbers"}] * 4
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
        *((400, {"inputs": [row], "top_k": wrong}, {}) for wrong in (0, 101, 2.5, True, None, "all", [2])),
        (400, {"inputs": [row], "min_confidence": float("nan")}, {}),
        (400, {"inputs": [row], "explain": True}, {}),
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
    for query in ("topk=3", "top_k=2"):
        assert running.request(f"/predict?{query}", {"inputs": [row], "top_k": 3})[0] == 400
    assert predictions(running, []) == []
    for host in ("localhost", "LOCALHOST:9000", "[::1]:80", "[::1]"):
        assert predictions(running, [row], host=host)[0]["status"] == "ok"


def test_options_hold_for_their_request_and_chunked_ones_take_only_the_room_they_need(trained, server, world):
    running, rows = server("serve", "model.fg"), world.X_test[:20]
    waiting = [running.connection() for _ in range(1 + limits.QUEUED_BYTES // limits.REQUEST_BYTES)]
    for connection in waiting:
        connection.request("POST", "/predict", b"1\r\n{\r\n", {"transfer-encoding": "chunked"})
    for options in ({"top_k": 3}, {"min_confidence": 1}, {"max_novelty": 0.3}, {}):
        body = json.dumps({"inputs": rows.tolist(), **options}).encode()
        answers = running.request("/predict", iter([body]))[1]["predictions"]
        assert_same(answers, expected := fieldguide.load("model.fg").classify(rows, **options))
        runners_up = [[each["label"] for each in one.get("top", [])[1:]] for one in answers]
        assert runners_up == expected.top_labels[:, 1:].tolist()


JSON = st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=5)


@pytest.fixture(scope="module")
def answerer(world):
    return answerer_for(world.fit("gaussian").predictor_, "cpu")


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
    for header, status in (("Bearer s3cret", 200), ("", 401)):  # as a proxy sends it
        assert running.request("/predict", body, host="models.example", authorization=header)[0] == status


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


def test_a_multi_label_model_takes_over_with_its_own_answers_options_and_schema(trained, server, world):
    def described():
        operation = running.request("/openapi.json")[1]["paths"]["/predict"]["post"]
        answer = operation["responses"]["200"]["content"]["application/json"]["schema"]["properties"]["predictions"]
        assert answer["items"]["properties"].get("labels", {"type": "array"})["type"] == "array"  # never null
        options = [each["name"] for each in operation["parameters"]]
        return running.request("/classes")[1]["multi_label"], answer["items"]["required"], options

    running, rows = server("serve", "model.fg", "--min-confidence", 0.5), world.X_test[:40]
    assert described() == (False, list(UNREADABLE), ["top_k", "min_confidence", "max_novelty", "precision"])
    (tagger := world.tagger()).save("model.fg")
    eventually(lambda: running.request("/classes")[1]["multi_label"])
    keys = ["labels", "probabilities", "status", "reason"]
    assert described() == (True, keys, ["min_confidence", "precision"])

    assert tagger.classify(rows) != tagger.classify(rows, min_confidence=0.5)
    for options in ({}, {"min_confidence": 0}):
        body = {"inputs": ["a text", [1e300] * 48, *rows.tolist()], **options}
        text, huge, *answers = running.request("/predict", body)[1]["predictions"]
        expected = tagger.classify(rows, **{"min_confidence": 0.5} | options)
        assert [[one[key] for key in keys] for one in answers] == [
            [labels, pytest.approx(own, abs=1e-5), "ok", None]
            for labels, own in zip(expected, expected.probabilities, strict=True)
        ]
        assert [text[key] for key in keys] == [[], [], "unreadable", "the model takes lists of 48 numbers"]
        assert huge == text | {"reason": huge["reason"]}
    for option in ("top_k", "max_novelty"):
        error = f"{option} does not apply to a model that gives several labels. Leave it out."
        assert running.request(f"/predict?{option}=1", {"inputs": []}) == (400, {"error": error})
    assert running.request("/predict?k=1", {"inputs": []})[1]["error"].endswith(
        "options are 'min_confidence', 'precision'."
    )
    assert "novelty does not apply" in trained.refuses("serve", "model.fg", "--port", 0, "--max-novelty", 0.5)


def test_a_precision_holds_whatever_else_a_request_asks_for_either_kind_of_model(cli, checked, monkeypatch):
    def run(application, bound, _):
        running = uvicorn.Server(uvicorn.Config(application, log_level="critical"))
        client.address = urlsplit(f"//127.0.0.1:{bound.getsockname()[1]}")
        with ThreadPoolExecutor(1) as thread:
            thread.submit(running.run, [bound])
            try:
                eventually(lambda: running.started)
                ask()
            finally:
                running.should_exit = True

    def post(**options):
        return client.request("/predict", {"inputs": checked.X.tolist(), **options})

    def ask():
        for options in ({}, {"min_confidence": 0}, {"min_confidence": 0.99}, {"max_novelty": 1}, {"precision": 0.95}):
            expected = checked.classifier.classify(checked.X, **{"precision": 0.9} | options)
            assert_same(post(**options)[1]["predictions"], expected)
            assert "unsure" in expected.status
        assert "too small" in post(precision=0.999)[1]["error"]
        checked.tagger.save("m.fg")
        eventually(lambda: client.request("/classes")[1]["multi_label"])
        expected = checked.tagger.classify(checked.X, precision=0.9)
        answers = [(one["labels"], one["status"]) for one in post()[1]["predictions"]]
        assert answers == list(zip(expected, expected.status, strict=True))
        assert expected.unsure
        assert post(min_confidence=0.5)[0] == 400

    client = Server.__new__(Server)  # of a server in this process
    monkeypatch.setattr(hosting, "run", run)
    checked.classifier.save("m.fg")
    fieldguide.serve("m.fg", port=0, precision=0.9, report=lambda _: None)


def test_a_threshold_is_found_once_and_only_a_model_with_one_is_served(cli, checked, monkeypatch):
    calls, reports, threshold = [], [], Check.threshold
    monkeypatch.setattr(Check, "threshold", lambda *given: calls.append(given) or threshold(*given))
    checked.classifier.save("m.fg")
    watched = WatchedModel("m.fg", reports.append, "cpu", precision=0.9)
    for options in ({}, {"top_k": 2}, {"precision": 0.8}, {"precision": 0.8}):
        watched.answerer.with_options(options)(checked.X[:1].tolist())
    assert len(calls) == 2

    unchecked = copy.copy(checked.classifier).check(None)
    for model, why in (
        (unchecked, "needs a check"),
        (copy.copy(unchecked).check(checked.X[:5], ["(none)"] * 5), "small"),
    ):
        model.save("m.fg")
        with pytest.raises(fieldguide.InputError, match=why):
            WatchedModel("m.fg", print, "cpu", precision=0.9)
        watched._reload()
        assert not watched.is_current
        assert why in reports[-1]

    unchecked.check(checked.X, ["(none)"] * len(checked.X)).save("m.fg")  # every label is wrong
    with pytest.warns(UserWarning, match="no input is labelled"):
        watched._reload()
    assert {one["label"] for one in watched.answerer.with_options({})(checked.X.tolist())} == {None}


def test_it_reloads_and_stops_well_after_its_output_is_closed(trained, server):
    running = server("serve", "model.fg", PYTHONUNBUFFERED="")
    running.process.stdout.close()
    trained("rename", "model.fg", "class 1", "renamed")
    eventually(lambda: "renamed" in running.request("/classes")[1]["classes"])
    running.process.terminate()
    assert running.process.wait(60) == 0


def test_neither_a_panic_nor_a_failing_report_ends_the_watch(trained, monkeypatch):
    def fail(_):
        raise BaseException("panic")

    watched = WatchedModel("model.fg", lambda _: 1 / 0, min_confidence=0, max_novelty=1, device="cpu")
    watched._reload()
    assert watched.is_current
    monkeypatch.setattr("fieldguide.web.server.reloading.load_predictor", fail)
    watched._reload()
    assert not watched.is_current


@pytest.mark.parametrize(
    ("old", "new", "slow_step"),
    [
        ("sentence", "wide sentence", "runtime.store.replacing"),
        ("vision", "wide sentence", "runtime.store.replacing"),
        ("sentence", "clip", "pytorch.runner.resolve_device"),
    ],
)
def test_a_model_answers_while_another_encoder_is_made_ready(encoder, monkeypatch, tmp_path, old, new, slow_step):
    def meanwhile(*_):
        assert not thread.submit(encode, working, inputs, "cpu").result(20).unreadable
        raise KeyboardInterrupt

    inputs = Inputs("texts", ["fix my phone"]) if old == "sentence" else Inputs("images", [np.ones((9, 9, 3), "u1")])
    working, coming = identify(encoder(old), "cpu"), identify(encoder(new), "cpu")
    monkeypatch.setenv("FIELDGUIDE_CACHE_MB", "0")
    network._runner.cache_clear()
    encode(working, inputs, "cpu")
    monkeypatch.setattr(store, "store_folder", lambda: tmp_path)
    monkeypatch.setattr(f"fieldguide.encoders.{slow_step}", meanwhile)
    with ThreadPoolExecutor(1) as thread, pytest.raises(KeyboardInterrupt):
        encode(coming, Inputs("texts", ["buy a car"]), "cpu")


@pytest.mark.parametrize(
    ("pieces", "statuses"),
    [
        ([], []),
        ([b"POST / HT"], []),
        ([b"POST / HTTP/1.1\r\nHost: localhost\r\n\r\n", b"POST / HT"], [b"200"]),
        ([b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n"], [b"408"]),
    ],
)
def test_a_silent_connection_is_closed_but_not_one_that_waits_for_its_answer(monkeypatch, pieces, statuses):
    monkeypatch.setattr(hosting, "SECONDS_FOR_HEADERS", 0.5)
    monkeypatch.setattr(hosting, "SECONDS_FOR_A_BODY", 0.01)
    servers, run = queue.Queue(), uvicorn.Server.run
    monkeypatch.setattr(uvicorn.Server, "run", lambda self, sockets: servers.put(self) or run(self, sockets))

    async def slow(request):
        await hosting.body_of(request, 9)
        await asyncio.sleep(0.6)
        return Response()

    with hosting.bound_socket(hosting.LOOPBACK, 0) as bound, ThreadPoolExecutor(1) as thread:
        thread.submit(hosting.run, hosting.application([Route("/", slow, methods=["POST"])]), bound, str)
        running, received = servers.get(timeout=20), b""
        try:
            with socket.create_connection(bound.getsockname(), timeout=20) as client:
                for piece in pieces:
                    client.sendall(piece)
                    received += client.recv(9999)
                received += client.makefile("rb").read()
        finally:
            running.should_exit = True
    assert re.findall(rb"HTTP/1.1 (\d+)", received) == statuses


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

    def answer(items, _):
        batches.append(items)
        return [1 / item for item in items]

    async def main():
        batcher = Batcher(answer)
        worker = asyncio.create_task(batcher.work())
        results = await asyncio.gather(
            *map(batcher.answers, [[1], [2, 4], [], [5, 8], [10]], [{}, {"top_k": 2}, {}, {}, {}]),
            return_exceptions=True,
        )
        with pytest.raises(ZeroDivisionError):
            await batcher.answers([0], {})
        results.append(await batcher.answers([10] * 5, {}))
        for _ in range(2):
            with batcher.admitted() as one, batcher.admitted() as another:
                one(limits.QUEUED_BYTES)
                with pytest.raises(HTTPException, match="503"):
                    another(1)
        worker.cancel()
        return results

    *answered, refused, later = asyncio.run(main())
    assert (answered, batches[:2]) == ([[1], [0.5, 0.25], [], [0.2, 0.125]], [[1, 5, 8], [2, 4]])
    assert (refused.status_code, later) == (503, [0.1] * 5)


@pytest.mark.skipif(sys.platform == "darwin", reason="Accelerate's threads cannot be set")
def test_texts_are_scored_on_one_thread_and_features_on_all(encoder, monkeypatch):
    model = fieldguide.ZeroShotClassifier(["red", "blue"], encoder=encoder("sentence"), inputs="texts").fit([])
    threads, predictions = [], fieldguide.Predictor.predictions

    def counting(*arguments):
        threads.append(min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"))
        return predictions(*arguments)

    monkeypatch.setattr(fieldguide.Predictor, "predictions", counting)
    with threadpool_limits(2, "blas"):
        answerer_for(model.predictor_, "cpu")(["a red car", [0.5] * model.n_features_in_])
    assert threads == [1, 2]
