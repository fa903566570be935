"""`serve` under load beside a plain endpoint, and the review page with a large pool. All of it is on loopback."""

import asyncio
import csv
import io
import itertools
import json
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

from fieldguide import embed, read_dataset

CLIENTS = 16
# The page ignores a key until its input has been on screen for 0.2 s.
PHOTO_LOADED = "() => document.querySelector('.stage img')?.complete ?? true"
# Milliseconds from a key to the frame that shows another input.
TIMED_KEY = """() => new Promise((resolve) => {
  const view = document.getElementById("view"), started = performance.now();
  new MutationObserver((_, observer) => {
    if (!view.querySelector(".stage")) return;
    observer.disconnect();
    const loaded = view.querySelector(".stage img")?.decode() ?? Promise.resolve();
    loaded.then(() => requestAnimationFrame(() => resolve(performance.now() - started)));
  }).observe(view, { childList: true });
  view.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
})"""


@contextmanager
def running(bench, *words):
    """The process and its address."""
    command = [sys.executable, *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=bench.scratch) as process:
        try:
            yield process, re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.terminate()
            process.output = process.communicate()[0]


@contextmanager
def browser_page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page(viewport={"width": 1200, "height": 640})
        browser.close()


def load(address, bodies):
    """The status and the seconds of each request, sent by clients that each keep one connection."""
    bodies, results = iter(bodies), []

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", int(address.rpartition(":")[2]))
        for body in bodies:
            started = time.perf_counter()
            writer.write(
                b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
            )
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            results.append((int(head.split()[1]), time.perf_counter() - started))
        writer.close()

    async def clients():
        await asyncio.gather(*(client() for _ in range(CLIENTS)))

    asyncio.run(clients())
    return results


def megabytes(process):
    return round(int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1e3)


def serving(bench):
    banking = bench.data / "banking77"
    bench.command("train", banking / "train.csv", "--classes", banking / "classes.csv", "-o", "first.fg")
    bench.command("learn", "first.fg", banking / "later.csv", "-o", "second.fg", "--force")
    bench.command("check", "second.fg", banking / "test.csv", "-o", "checked.fg", "--force")
    bench.command("train", bench.data / "nlupp" / "all.csv", "--multi-label", "-o", "tagger.fg", "--force")
    shutil.copy(bench.scratch / "first.fg", bench.scratch / "served.fg")
    texts = np.random.default_rng(0).permutation(read_dataset(banking / "test.csv").inputs.items).tolist()
    bodies = [json.dumps({"inputs": [text]}).encode() for text in texts]
    serve = ["-m", "fieldguide", "serve", "--port", 0]
    plain = [Path(__file__).with_name("plain_endpoint.py"), banking / "train.csv"]

    rows = [["Endpoint", "Answers a second", "Median wait, ms", "99th percentile, ms", "Memory, MB"]]
    for name, words in {
        "plain, in the event loop": [*plain, "inline"],
        "plain, on threads": [*plain, "threads"],
        "`fieldguide serve`": [*serve, "served.fg"],
        "with `--precision 0.95`": [*serve, "checked.fg", "--precision", 0.95],
        "with a multi-label model of nlupp": [*serve, "tagger.fg"],
    }.items():
        with running(bench, *words) as (process, address):
            load(address, bodies[:100])
            started = time.perf_counter()
            statuses, waits = zip(*load(address, bodies[100:1600]), strict=True)
            rate = len(waits) / (time.perf_counter() - started)
            assert set(statuses) == {200}
            rows.append([name, round(rate), *(1e3 * np.quantile(waits, [0.5, 0.99])), megabytes(process)])
    yield "serving", rows

    bad = itertools.cycle([b"{", b'{"inputs": 1}', json.dumps({"inputs": [0] * 2000}).encode(), b"\xff"])
    models, statuses, memory = itertools.cycle(["second.fg", "classes.fg", "first.fg"]), [], []
    shutil.copy(banking / "classes.csv", bench.scratch / "classes.fg")
    with running(bench, *serve, "served.fg") as (process, address):
        for start in range(0, 20_000, 1000):
            shutil.copy(bench.scratch / next(models), bench.scratch / "served.fg")
            mixed = [
                json.dumps({"inputs": [f"{texts[at % len(texts)]} {at}", None]}).encode() if at % 10 else next(bad)
                for at in range(start, start + 1000)
            ]
            statuses += [status for status, _ in load(address, mixed)]
            memory.append(megabytes(process))
    header = ["Requests", "Answered", "Refused as bad", "Swaps", "Bad files", "MB after 5,000", "MB at the end"]
    counts = [len(statuses), statuses.count(200), statuses.count(400) + statuses.count(413)]
    swaps = [process.output.count(words) for words in ("Reloaded", "Kept")]
    yield "soak", [header, [*counts, *swaps, memory[4], memory[-1]]]


def reviewing(bench):
    banking, birds = bench.data / "banking77", bench.data / "birds50"
    texts = read_dataset(banking / "train.csv").inputs.items
    rows = [["Pool", "Command to address, s", "Page opens, s", "Key to next input, ms: median", "99th percentile"]]
    pools = {"birds50, 1,052 photos": (birds / "test", "--classes", birds / "descriptions.csv")}
    for size in (10_000, 100_000):
        with (bench.scratch / f"{size}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([["text"], *([f"{texts[at % len(texts)]} {at}"] for at in range(size))])
        pools[f"{size:,} texts"] = (bench.scratch / f"{size}.csv", "--classes", banking / "classes.csv")
    pools["10,000 texts, multi-label"] = (*pools["10,000 texts"], "--multi-label")
    for name, (pool, *options) in pools.items():
        bench.command("train", *options, "--unlabelled", pool, "-o", "reviewed.fg", "--force")
        (bench.scratch / "reviewed.labels.csv").unlink(missing_ok=True)
        embed(
            read_dataset(pool, labelled=False), bench.command("info", "reviewed.fg", "--json").result["encoder"]["id"]
        )
        with browser_page() as page:
            started = time.perf_counter()
            with running(bench, "-m", "fieldguide", "review", "reviewed.fg", pool) as (_, address):
                ready = time.perf_counter()
                page.goto(address)
                page.wait_for_selector(".stage")
                opened, waits = time.perf_counter(), []
                page.wait_for_function(PHOTO_LOADED)
                for _ in range(150):  # four keys a second, so that the model is often learning meanwhile
                    time.sleep(0.25)
                    waits.append(page.evaluate(TIMED_KEY))
        rows.append([name, ready - started, f"{opened - ready:.2f}", *map(round, np.quantile(waits, [0.5, 0.99]))])
    yield "reviewing", rows


def picture(bench):
    """Draws the README's picture of the review page, on grocery's photos. The data set's own labels are the answers."""
    grocery, truth = bench.data / "grocery", {}
    (bench.scratch / "photos").mkdir()
    for number, photo in enumerate(np.random.default_rng(0).permutation(sorted(grocery.glob("train/*/*")))):
        name = f"photos/{number:04}{photo.suffix}"  # its folder would give the answer away
        shutil.copy(photo, bench.scratch / name)
        truth[name] = photo.parent.name
    bench.command("train", "--classes", grocery / "classes.csv", "--unlabelled", "photos", "-o", "shop.fg")

    with running(bench, "-m", "fieldguide", "review", "shop.fg", "photos") as (_, address), browser_page() as page:

        def answer(view, count):
            """Gives the next inputs their true labels, as the page would, and waits until the model has them."""
            for _ in range(count):
                item = page.request.get(f"{address}state?view={view}").json()["items"][0]
                label = truth[item["name"]]
                status = "check sample" if view == "check" else "accepted" if label == item["guess"] else "corrected"
                choice = {"row": item["row"], "was": "", "guess": item["guess"], "label": label, "status": status}
                assert page.request.post(f"{address}decide", data={"choices": [choice]}).ok
            page.request.get(f"{address}all-labels.csv")

        for _ in range(6):
            answer("label", 20)
        answer("check", 200)
        page.set_viewport_size({"width": 1200, "height": 680})
        page.goto(address)
        page.wait_for_selector(".stage")
        while page.text_content(".guess .name") != truth[page.get_attribute(".stage img", "alt")]:
            answer("label", 1)
            page.reload()
        page.wait_for_load_state("networkidle")
        screenshot = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    screenshot.quantize(kmeans=3).save(bench.docs / "review.png", optimize=True)  # 256 colours keep the file small
    return []
