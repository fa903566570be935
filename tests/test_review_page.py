"""The review page in Chromium, by keyboard alone."""

import csv
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from worlds import write_rows, write_sentences, write_squares

import fieldguide

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on the PATH")
expect.set_options(timeout=60_000)
EVIL = "=<img src=x onerror=document.title='hacked'>"


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, errors, addresses = browser.new_context().new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: addresses.append(request.url))
        yield page
        browser.close()
    assert errors == []
    assert all(address.startswith("http://127.0.0.1:") for address in addresses)


def prepared(kind, cli, encoder):
    """Trains m.fg, and gives the pool."""
    if kind == "photos":
        write_squares()
        shutil.copytree("test", "pool")
        Path("pool/red top/0.png").rename(f"pool/{EVIL}.png")
        cli("train", "train", "--classes", "squares.csv", "--encoder", encoder("vision"), "-o", "m.fg")
        return "pool"
    write_sentences()
    texts = dict.fromkeys(fieldguide.read_dataset("texts.csv").inputs.items[::3])
    write_rows("pool.csv", [("text",), *zip(texts), (f"{EVIL} car",)])
    cli("train", "--classes", "intents.csv", "--unlabelled", "pool.csv", "--encoder", encoder("sentence"), "-o", "m.fg")
    return "pool.csv"


def rows_of(path):
    with open(path, encoding="utf-8", newline="") as file:
        return [{key: cell.removeprefix("'") for key, cell in row.items()} for row in csv.DictReader(file)]


def saved():
    return [(row["input"], row["label"], row["status"]) for row in rows_of("m.labels.csv")]


def shown(page):
    return page.locator(".stage > *").evaluate("input => input.alt ?? input.textContent")


def press(page, key):
    """Press a key that saves something, and wait until the page says that it has."""
    page.locator("#saved").evaluate("message => message.textContent = ''")
    page.keyboard.press(key)
    expect(page.locator("#saved")).not_to_be_empty()


def expect_labelled(page, count):
    expect(page.locator("#progress strong").first).to_have_text(str(count))


@pytest.mark.parametrize("kind", ["photos", "texts"])
def test_label_undo_add_a_class_kill_resume_and_download(kind, page, cli, server, encoder):
    pool = prepared(kind, cli, encoder)
    running = server("review", "m.fg", pool)
    page.goto(running.url)
    expected = []
    for key, status in (("Enter", "accepted"), ("2", "corrected"), ("n", "none of these"), ("s", "skipped")):
        name, names = shown(page), page.locator(".candidate .name").all_text_contents()
        press(page, key)
        expected.append((name, {"Enter": names[0], "2": names[1]}.get(key, ""), status))
        assert saved() == expected

    name = shown(page)
    press(page, "Enter")
    assert shown(page) != name
    press(page, "u")
    assert shown(page) == name
    assert [row for row in saved() if row[2] != "undone"] == expected

    page.keyboard.type(f"/{EVIL}")
    expect(page.locator("#matches li")).to_have_text([f"Add the class “{EVIL}”"])
    press(page, "Enter")
    expected.append((name, EVIL, "corrected"))
    running.kill()
    assert saved() == expected
    name = shown(page)
    page.keyboard.press("Enter")
    expect(page.locator("#error")).to_contain_text("nothing more is saved")
    assert shown(page) == name

    running = server("review", "m.fg", pool)
    page.goto(running.url)
    expect_labelled(page, 3)
    expect(page.locator("#classes")).to_contain_text(EVIL)
    assert shown(page) not in [name for name, _, _ in expected]
    with page.expect_download() as download:
        page.keyboard.press("d")
    rows = rows_of(download.value.path())
    assert len(rows) == len(fieldguide.read_dataset(pool, labelled=False).inputs)
    by_person = {(row["input"], row["label"]) for row in rows if row["labelled_by"] == "person"}
    assert by_person == {(name, label) for name, label, status in expected if status != "skipped"}
    assert all(row["label"] == row["guess"] for row in rows if (row["labelled_by"], row["status"]) == ("model", "ok"))
    assert "hacked" not in page.title()

    running.stop()
    assert EVIL in fieldguide.load("m.fg").seen_classes_
    with pytest.warns(fieldguide.FieldguideWarning, match="Skipped 2 without a label"):
        assert fieldguide.load("m.fg").partial_fit(fieldguide.read_dataset("m.labels.csv")).changes_.known == 3


def test_grids_a_second_tab_and_a_tablet(page, cli, server, encoder):
    running = server("review", "m.fg", prepared("photos", cli, encoder))
    page.set_viewport_size({"width": 768, "height": 1024})
    page.goto(running.url)
    other = page.context.new_page()
    other.goto(running.url)
    first = shown(other)
    press(page, "s")
    expect(other.locator(".stage img")).not_to_have_attribute("alt", first)

    page.keyboard.press("g")
    expect(page.locator(".tile").first).to_be_focused()
    label = page.locator("main h2").text_content()
    names = page.locator(".tile img").evaluate_all("photos => photos.map(photo => photo.alt)")
    page.wait_for_function("() => [...document.images].every(photo => photo.naturalWidth > 0)")
    assert page.evaluate("document.querySelector('.columns').scrollWidth") <= 768
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Space")
    press(page, "Enter")
    assert saved()[1:] == [(name, label, "confirmed") for name in names if name != names[1]]
    page.keyboard.type("/Gréen top")
    expect(page.locator("#matches li")).to_have_text(["green top", "Add the class “Gréen top”"])
    page.keyboard.press("Escape")
    page.keyboard.type("/top gre")
    press(page, "Enter")
    assert saved()[-1] == (names[1], "green top", "confirmed")
    expect_labelled(other, len(names))

    page.reload()
    expect(page.locator("main h2").first).to_have_text(label)
    for key, heading in (("f", "Unfamiliar inputs"), ("w", "Suspect labels"), ("a", "Set aside")):
        page.keyboard.press(key)
        expect(page.locator("main h2").first).to_have_text(heading)
    press(page, "m")
    expect(page.locator(".empty")).to_contain_text("Nothing is set aside")
    expect_labelled(page, len(names) + 1)
