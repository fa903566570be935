"""The review page in Chromium."""

import csv
import shutil
from contextlib import chdir, contextmanager
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from servers import Server
from worlds import COLOURS, square, write_rows, write_sentences, write_squares

import fieldguide
from fieldguide.cli import main

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on the PATH")
expect.set_options(timeout=60_000)
EVIL = "=<img src=x onerror=document.title='hacked'>"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        page, errors, addresses = context.new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: addresses.append(request.url))
        yield page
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


def look(page):
    """Wait until the page would take a decision about what it shows."""
    page.wait_for_selector("main[aria-busy=false]")
    page.evaluate("""async () => {
      const { pressBegan, wereSeen } = await import("./seen.js");
      const inputs = document.querySelector(".stage") ? 1 : 2;
      while (pressBegan(performance.now() - 1), !wereSeen(inputs)) await new Promise(requestAnimationFrame);
    }""")


@contextmanager
def saving(page):
    page.locator("#saved").evaluate("message => message.textContent = ''")
    yield
    page.wait_for_selector("#saved:not(:empty)")
    page.wait_for_selector("main[aria-busy=false]")


def press(page, key):
    """Press a key that saves something, and wait until the page says that it has."""
    if key != "u":
        look(page)
    with saving(page):
        page.keyboard.press(key)


def tiles(page, only=""):
    page.wait_for_selector("main[aria-busy=false]")
    inputs = page.locator(f".tile{only}:visible > :first-child")
    return inputs.evaluate_all("inputs => inputs.map(input => input.alt ?? input.textContent)")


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
        expected.append((name, {"Enter": names[0], "2": names[1], "n": "(none)"}.get(key, ""), status))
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
    expected.append((name, EVIL, "new class"))
    running.kill()
    assert saved() == expected
    name = shown(page)
    look(page)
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
    assert by_person == {(name, label.replace("(none)", "")) for name, label, status in expected if status != "skipped"}
    assert all(row["label"] == row["guess"] for row in rows if (row["labelled_by"], row["status"]) == ("model", "ok"))

    page.keyboard.press("c")
    expect(page.locator(".check .name").first).to_be_visible()
    assert page.locator("main .guess, main .bar").count() == 0
    name = shown(page)
    press(page, "n")
    assert saved()[-1] == (name, "", "check sample")
    assert "hacked" not in page.title()

    running.stop()
    assert EVIL in fieldguide.load("m.fg").seen_classes_
    assert len(fieldguide.load("m.fg").check_) == 1
    with pytest.warns(fieldguide.FieldguideWarning, match=r"Passed over the checks \(1\)"):
        decisions = fieldguide.read_dataset("m.labels.csv")
    with pytest.warns(fieldguide.FieldguideWarning, match="Skipped 1 without a label"):
        assert fieldguide.load("m.fg").partial_fit(decisions).changes_.known == 4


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
    label = page.locator("main h2").first.text_content()
    names = tiles(page)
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
    assert len(tiles(page)) == 1
    page.wait_for_function("() => [...document.images].every(photo => photo.complete)")
    press(page, "m")
    expect(page.locator(".empty")).to_contain_text("Nothing is set aside")
    expect_labelled(page, len(names) + 1)


# The tests below share two servers, and each undoes its decisions.

LONG = "fix my car\n" + "please help now\n" * 500 + f"{EVIL} the end"
# Presses Enter now, again while that is being saved, and once more as the next input appears.
THREE_ENTERS = """() => {
  const view = document.getElementById("view");
  const enter = () => view.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
  new MutationObserver((_, observer) => (observer.disconnect(), enter())).observe(view, { childList: true });
  enter();
  enter();
}"""


@contextmanager
def served(folder, pool, *training):
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.setenv("FIELDGUIDE_CACHE", str(folder / "cache"))
        assert main(["train", *training, "-o", "m.fg"]) == 0
        running = Server("review", "m.fg", pool)
    running.folder = folder
    yield running
    running.kill()


@pytest.fixture(scope="module")
def photo_server(tmp_path_factory, encoder):
    """Squares of four colours. The pool has the 32 that were learned, 120 more, a copy and a broken file."""
    folder, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for part, colour, count in [*(("learned", colour, 8) for colour in COLOURS), ("new", "red", 120)]:
        (folder / "pool" / part / colour).mkdir(parents=True)
        for number in range(count):
            square(colour, "left", rng).save(folder / "pool" / part / colour / f"{number}.png")
    shutil.copy(folder / "pool/new/red/0.png", folder / "pool/new/twin.png")
    (folder / "pool/new/broken.png").write_bytes(b"no photo")
    write_rows(folder / "classes.csv", [("class", "r", "g", "b"), *((name, *rgb) for name, rgb in COLOURS.items())])
    with served(
        folder, "pool", "pool/learned", "--classes", "classes.csv", "--encoder", str(encoder("vision"))
    ) as running:
        yield running


@pytest.fixture(scope="module")
def text_server(tmp_path_factory, encoder):
    """The pool is two long texts, which the encoder cannot tell apart."""
    folder = tmp_path_factory.mktemp("texts")
    with chdir(folder):
        write_sentences()
        write_rows("pool.csv", [("ticket id", "text"), (EVIL, LONG), (EVIL, f"fix my car\n{LONG}")])
    with served(folder, "pool.csv", "--classes", "intents.csv", "--encoder", str(encoder("sentence"))) as running:
        yield running


def undoing(running, monkeypatch):
    monkeypatch.chdir(running.folder)
    yield running
    while running.request("undo", {})[0] == 200:
        pass


@pytest.fixture
def photos(photo_server, monkeypatch):
    yield from undoing(photo_server, monkeypatch)


@pytest.fixture
def texts(text_server, monkeypatch):
    yield from undoing(text_server, monkeypatch)


def visit(page, running, place=""):
    page.goto(f"{running.url}#{place}")
    page.wait_for_selector("main[aria-busy=false]")


def decided():
    return {name: label or status for name, label, status in saved() if status != "undone"}


def listed(running, query):
    return running.request(f"state?{query}")[1]


def teach(running, items=(), label=""):
    """Label the items as another tab would, and wait for the model."""
    choice = {"label": label, "guess": "", "status": "confirmed"}
    choices = [{"row": item["row"], "was": item["label"], **choice} for item in items]
    assert running.request("decide", {"choices": choices})[0] == 200
    running.request("all-labels.csv")


def test_a_double_press_or_a_press_before_the_photo_labels_nothing_more(page, photos):
    visit(page, photos)
    look(page)
    with saving(page):
        page.evaluate(THREE_ENTERS)
    expect(page.locator("#early")).to_be_visible()
    assert len(decided()) == 1

    page.locator(".guess .name").hover()
    for count in (1, 2):  # a slow double click
        look(page)
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
    page.wait_for_selector("main[aria-busy=false]")
    assert len(decided()) == 2

    page.route("**/photo/large/*", lambda _: None)
    page.reload(wait_until="commit")
    page.wait_for_selector(".stage")
    page.wait_for_timeout(300)
    page.keyboard.press("Enter")
    expect(page.locator("#early")).to_be_visible()
    assert len(decided()) == 2


def test_a_screenful_keeps_its_place_until_all_of_it_is_decided(page, photos):
    visit(page, photos, "view=grid&class=red")
    names = tiles(page)
    page.locator(".tile").nth(1).click()
    press(page, "n")
    page.locator(".tile").nth(2).click()
    page.locator(".tile").nth(3).click(modifiers=["Shift"])
    teach(photos, [{"row": row, "label": ""} for row in listed(photos, "view=grid&class=red")["rows"][40:100]], "blue")
    expect(page.locator(".caption", has_text="Model now: blue").first).to_be_visible()
    assert (tiles(page), tiles(page, "[aria-selected=true]")) == (names, names[2:4])

    look(page)
    with saving(page):
        page.get_by_text(f"Confirm the other {len(names) - 3}").dblclick()
    page.keyboard.press("Enter")
    assert tiles(page, ":not(.done)") == names[2:4]
    assert list(map(decided().get, names)) == ["red", "(none)", None, None, *["red"] * (len(names) - 4)]
    press(page, "s")
    assert not {*tiles(page)} & {*names}


def test_enter_confirms_only_the_tiles_in_sight_and_undo_returns_to_them(page, photos):
    visit(page, photos, "view=grid&class=red")
    before = tiles(page)
    page.route("**/state?*", lambda _: None)  # no answer from the server redraws the grid
    page.set_viewport_size({"width": 700, "height": 560})
    expect(page.locator(".tile:visible")).not_to_have_count(len(before))
    names = tiles(page)
    expect(page.locator(".tile:visible").last).to_be_in_viewport(ratio=0.99)
    page.unroute("**/state?*")
    press(page, "Enter")
    assert list(decided()) == names == before[: len(names)]
    press(page, "u")
    assert tiles(page, ":not(.done)") == names


def test_an_undone_label_does_not_come_back_as_the_guess(page, photos):
    teach(photos)
    visit(page, photos)
    before = page.locator(".choices").text_content()
    page.keyboard.type("/typo")
    press(page, "Enter")
    teach(photos)
    press(page, "u")
    assert page.locator(".choices").text_content() == before


def test_the_label_to_take_is_the_one_that_the_model_gives_now(page, photos):
    visit(page, photos)
    press(page, "s")
    page.keyboard.press("a")
    expect(page.locator(".caption")).to_contain_text("Model: red")
    teach(photos, listed(photos, "view=labelled&class=red")["items"], "grey")
    expect(page.locator(".caption")).to_contain_text("Model: grey")
    (name,) = tiles(page)
    press(page, "m")
    assert decided()[name] == "grey"


def test_a_label_changed_in_the_grid_is_suspected_until_it_is_kept(page, photos):
    visit(page, photos, "view=labelled&class=green")
    name = tiles(page)[0]
    page.keyboard.type("/blue")
    press(page, "Enter")
    teach(photos)
    page.keyboard.press("w")
    assert tiles(page) == [name]
    press(page, "k")
    assert tiles(page) == []


def test_a_text_is_shown_whole_with_its_row_and_beside_the_search(page, texts):
    visit(page, texts)
    assert shown(page).endswith(LONG)
    expect(page.locator("main dl")).to_have_text(f"ticket id{EVIL}")
    page.keyboard.press("PageDown")
    page.wait_for_function("() => document.querySelector('.stage').scrollTop > 0")
    for width, height in ((1024, 768), (768, 1024)):
        page.set_viewport_size({"width": width, "height": height})
        page.keyboard.press("/")
        text, search = (page.locator(part).bounding_box() for part in (".stage", "#picker"))
        assert text["height"] > 350
        assert search["x"] >= text["x"] + text["width"] or search["y"] >= text["y"] + text["height"]
        page.keyboard.press("Escape")

    press(page, "s")
    page.get_by_text("Show the copies (1)").click()
    expect(page.locator(".caption")).to_contain_text("Nearly a copy")
    page.keyboard.press("z")
    assert page.locator("#viewer .text").text_content().endswith(LONG)
    assert "hacked" not in page.title()


def test_a_photo_fills_a_small_window_and_can_be_enlarged_anywhere(page, photos):
    page.set_viewport_size({"width": 1024, "height": 768})
    visit(page, photos)
    assert page.locator(".stage").bounding_box()["height"] > 500
    for button in page.locator(".choices button").all():
        expect(button).to_be_in_viewport(ratio=0.99)

    def enlarges(target, name):
        target.click()
        expect(page.locator("#viewer img[src*=full]")).to_have_attribute("alt", name)
        page.locator("#viewer img").click()
        assert page.locator("#viewer img").bounding_box()["width"] > 1500
        page.keyboard.press("Escape")

    for photo in (page.locator("main .stage img"), page.locator(".examples img").first):
        enlarges(photo, photo.get_attribute("alt"))
    page.keyboard.press("g")
    name = tiles(page)[1]
    expect(page.locator(".file").nth(1)).to_have_text(name)
    enlarges(page.locator(".enlarge").nth(1), name)
    assert tiles(page, "[aria-selected=true]") == []


def test_unreadable_inputs_and_copies_can_be_reached(page, photos):
    visit(page, photos)
    page.get_by_text("1 unreadable").click()
    expect(page.locator(".tile")).to_have_text("pool/new/broken.pngnot an image")
    page.get_by_text("Copies").click()
    page.wait_for_selector("h2:text('Copies')")
    page.locator(".tile", has_text="twin.pngCopy of 0.png").click()
    press(page, "m")
    assert saved()[-1] == ("pool/new/red/0.png", "red", "confirmed")


def test_paging_select_all_and_back(page, photos):
    visit(page, photos)
    page.keyboard.press("g")
    pages = [tiles(page)]
    while page.get_by_text("More").is_enabled():
        page.keyboard.press(".")
        pages.append(tiles(page))
    assert len({name for names in pages for name in names}) == sum(map(len, pages))
    assert len(pages[-1]) < len(pages[-2])
    page.keyboard.press(",")
    assert tiles(page) == pages[-2]
    page.keyboard.press("Control+a")
    assert tiles(page, "[aria-selected=true]") == pages[-2]
    keys = page.locator("[data-key]").evaluate_all("buttons => buttons.map(button => button.dataset.key)")
    assert len(keys) == len(set(keys))

    page.keyboard.press("a")
    page.wait_for_selector("h2:text('Set aside')")
    for selector in ("h2:has-text('red')", ".stage"):
        page.go_back()
        page.wait_for_selector(selector)


def test_a_slow_download_says_so_and_a_failed_one_why(page, photos):
    visit(page, photos)
    held = []
    page.route("**/all-labels.*", lambda route: held.append(route))
    page.locator("#download").click()
    page.get_by_text("Parquet").click()
    expect(page.locator("#downloading")).to_be_visible()
    press(page, "Enter")
    assert held[0].request.url.endswith("/all-labels.parquet?precision=")
    held[0].fulfill(status=400, json={"error": "No room."})
    expect(page.locator("#error")).to_have_text("No room.")
    expect(page.locator("#downloading")).to_be_hidden()


def test_a_promise_is_not_rounded_up_and_leads_to_its_download(page, photos):
    state = listed(photos, "view=label")
    promises = [{"precision": 0.9, "inputs": 77, "lacking": 0}, {"precision": 0.99, "inputs": 0, "lacking": 30}]
    measured = {"accuracy": 0.995, "checks": 200, "interval": [0.978, 0.9999], "checksWanted": 0, "left": 100}
    state["summary"]["measured"] = measured | {"promises": promises, "trend": None}
    page.route("**/state?*", lambda route: route.fulfill(json=state))
    page.route("**/all-labels.csv?*", lambda route: route.fulfill(body=route.request.url))
    visit(page, photos)
    expect(page.locator("#measured")).to_contain_text(">99% right in 200 checksOn all such inputs, expect 97% to 100%")
    page.get_by_text("77 inputs").click()
    look(page)
    page.keyboard.press("n")  # the menu hides part of the page
    page.locator("#precision").focus()
    with page.expect_download() as download:
        page.keyboard.press("d")
    assert download.value.suggested_filename == "labels-90-percent-right.csv"
    assert Path(download.value.path()).read_text().endswith("?precision=0.9")
    expect(page.locator("#saved")).to_be_empty(timeout=1)


def test_a_class_that_a_command_renames_is_no_longer_offered(page, photos):
    grid = page.context.new_page()
    visit(grid, photos, "view=grid&class=red")
    visit(page, photos)
    page.keyboard.type("/r")
    expect(page.locator("#matches li").first).to_contain_text("red")
    main(["rename", "m.fg", "red", "ruby"])
    try:
        teach(photos, listed(photos, "view=labelled&class=blue")["items"][:1], "blue")
        expect(page.locator("#matches li").first).to_contain_text("ruby")
        expect(page.locator(".guess .name")).to_have_text("ruby")
        expect(grid.locator("main h2").first).to_have_text("ruby")
    finally:
        main(["rename", "m.fg", "ruby", "red"])
        teach(photos, listed(photos, "view=labelled&class=blue")["items"][:1], "blue")
