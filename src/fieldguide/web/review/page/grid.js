// A screenful of a list. Actions apply to the selected inputs, or else to the one in focus.
// An input that has been shown keeps its place until the list is opened again. Only its caption changes.

import { LONG_TEXT, button, byId, className, count, el, emptyState, shownInput } from "./elements.js";
import { listsOf, outcome } from "./lists.js";
import { pickClass } from "./picker.js";
import { screenChanged } from "./seen.js";

const SCREENFUL = 60, SEARCH_WIDTH = 400;
// The least width and the usual height of a tile. A list with a title has longer captions, and gets more room.
const TILES = { images: [155, 185], texts: [235, 125], longTexts: [300, 180] }, MORE_ROOM = 45;
const HINTS = [["Arrows", " move "], ["Space", " select "], ["Z", " enlarge"]];
const ASIDE = { aside: ["A", "By you"], copies: ["O", "Copies"], unreadable: ["R", "Unreadable"] };

export function gridView({ summary, items: first }, place, actions) {
  const { kind } = summary, list = listsOf(summary)[place.view], seen = new Set(), selected = new Set(), asFirstSeen = new Map();
  const isLong = kind === "texts" && first.some((item) => item.name.length > LONG_TEXT);
  const [tileWidth, tileHeight] = TILES[isLong ? "longTexts" : kind].map((pixels) => pixels + (list.title ? MORE_ROOM : 0));
  let items = [], tiles = [], listed = new Set(), size = 0, columns = 1, focus = 0, offer = "";

  const order = () => [...new Set([...seen, ...listed])];
  const start = () => order().indexOf(items[0]?.row);
  const rowsFrom = (position) => order().slice(Math.max(position, 0)).slice(0, SCREENFUL);
  const visible = () => items.slice(0, size);
  // A change of the model's mind does not settle an input that is waiting for a label.
  const isDone = (item) => (place.view === "grid" || place.view === "unfamiliar" ? !item.isOpen : !listed.has(item.row));
  const waiting = (some) => some.filter((item) => !isDone(item));
  const marked = () => visible().filter((item) => selected.has(item.row));
  const targets = () => (marked().length ? marked() : visible().slice(focus, focus + 1));
  const rest = () => waiting(visible()).filter((item) => !selected.has(item.row));
  const decide = (some, answer) => actions.decide(some.map((item) => ({ item, ...answer(item, place.class) })));
  const guessed = () => waiting(targets()).filter((item) => !item.copyOf || item.isOpen); // those that show a guess

  const restCount = el("span"), range = el("span.quiet");
  const confirm = button("button.primary", "Enter", () => decide(rest(), list.answers.Enter), "Confirm ", restCount);
  const back = button("button", ",", () => actions.turnTo(rowsFrom(start() - size)), "Back");
  const more = button("button", ".", () => actions.turnTo(rowsFrom(start() + size)), "More");
  const subjects = { M: guessed, K: () => waiting(targets()) };
  function decision(key) {
    if (key === "Enter") return confirm;
    if (key === "/") return button("button", key, () => search(targets()), "Other or new class");
    if (key === "I") return button("button", key, () => actions.go({ view: "one", row: targets()[0].row }), "Label in full");
    const [words, answer] = list.answers[key];
    return button("button", key, () => decide((subjects[key] ?? targets)(), answer), words);
  }
  const pager = el("div.actions.pager", {}, range, back, more), empty = emptyState(...list.empty);
  const grid = el("div.grid", { role: "listbox", ariaMultiSelectable: true, ariaLabel: "Inputs" });
  const body = el(
    "div.list", {},
    el("p.quiet", {}, list.advice, list.keys.length > 0 && el("span.hint", {}, HINTS.flatMap(([key, what]) => [el("kbd", {}, key), what]))),
    list.keys.length > 0 && el(
      "div.actions", {}, list.keys.map(decision),
      button("button", "E", () => selectAll(rest().length > 0), "Select all"),
    ),
    grid,
  );
  byId("view").replaceChildren(el("div.heading", {}, heading(list, place, actions), pager), body, empty);
  new ResizeObserver(() => grid.isConnected && draw()).observe(grid);

  function tile(item, at) {
    const onclick = (event) => {
      const from = event.shiftKey ? focus : at;
      if (event.target.matches(".enlarge")) actions.enlarge(item);
      else if (list.keys.length) select(items.slice(Math.min(from, at), Math.max(from, at) + 1), !selected.has(item.row));
      moveTo(at);
    };
    return el(
      "div.tile", { role: "option", hidden: true, onclick },
      shownInput(item.reason ? "texts" : kind, item, "small"),
      kind === "images" && !item.reason && el("div.file", { title: item.name }, el("bdi", {}, item.name)),
      el("div.caption"),
      !item.reason && el("button.enlarge", { tabIndex: -1, title: "Enlarge", ariaLabel: "Enlarge" }),
    );
  }

  /** One key confirms every tile, so there are only as many as fit. */
  function draw() {
    const lines = Math.round(grid.clientHeight / tileHeight);
    columns = Math.floor(grid.clientWidth / tileWidth) || 1;
    size = Math.min(lines * columns, SCREENFUL);
    focus = Math.max(Math.min(focus, visible().length - 1), 0);
    grid.style.gridTemplate = `repeat(${lines || 1}, minmax(0, 1fr)) / repeat(${columns}, minmax(0, 1fr))`;
    items.forEach((item, at) => {
      Object.assign(tiles[at], { hidden: at >= size, ariaSelected: selected.has(item.row), tabIndex: at === focus ? 0 : -1 });
      tiles[at].classList.toggle("done", isDone(item));
      tiles[at].classList.toggle("denied", item.first.isGiven === false && place.view === "grid");
    });
    visible().forEach((item) => seen.add(item.row));

    const from = start(), to = from + visible().length, total = order().length;
    range.textContent = size ? `${count(from + 1)}–${count(to)} of ${count(total)}` : "The window is too small";
    restCount.textContent = `${rest().length === visible().length ? "all" : "the other"} ${rest().length}`;
    [back.disabled, more.disabled, confirm.disabled] = [from <= 0, to >= total, !rest().length];
    const before = offer;
    offer = JSON.stringify(visible().map((item) => [item.row, isDone(item), list.keys.includes("M") && item.guess]));
    if (offer !== before) screenChanged();
  }

  function moveTo(position) {
    if (visible()[position]) focus = position;
    draw();
    (tiles[focus] ?? byId("view")).focus();
  }

  function select(some, isSelected) {
    for (const { row } of some) isSelected ? selected.add(row) : selected.delete(row);
    moveTo(focus);
  }

  function selectAll(isSelected) {
    select(isSelected ? waiting(visible()) : visible(), isSelected);
  }

  /** The search opens on the side where it leaves the input in focus to be seen. */
  function search(some) {
    const { left, right } = tiles[focus].getBoundingClientRect(), { top, height } = grid.getBoundingClientRect();
    const width = Math.min(Math.max(left, innerWidth - right) - 16, SEARCH_WIDTH);
    const room = { left: left > innerWidth - right ? 8 : innerWidth - width - 8, top, width, height };
    pickClass(actions.classes, true, room, (label, isNew) => decide(some, () => ({ label, status: isNew ? "new class" : "confirmed" })));
  }

  return {
    rows: () => items.map((item) => item.row),
    focus: () => moveTo(focus),
    update(answer) {
      const isOther = String(answer.items.map((item) => item.row)) !== String(this.rows());
      for (const item of answer.items) if (!seen.has(item.row) || !asFirstSeen.has(item.row)) asFirstSeen.set(item.row, item);
      [items, listed] = [answer.items.map((item) => ({ ...item, first: asFirstSeen.get(item.row) })), new Set(answer.rows)];
      [pager.hidden, body.hidden, empty.hidden] = [!items.length, !items.length, items.length > 0];
      if (isOther) grid.replaceChildren(...(tiles = items.map(tile)));
      items.forEach((item, at) => tiles[at].querySelector(".caption").replaceChildren(...(isDone(item) ? [(list.outcome ?? outcome)(item, place.class)] : list.caption(item, place.class))));
      draw();
      if (isOther) moveTo(0);
    },
    /** Gives the rows to turn to, if the screenful is finished. After the last come any that were left behind. */
    afterDeciding(rows) {
      rows.forEach((row) => selected.delete(row));
      const left = waiting(visible());
      moveTo(items.indexOf(left.find((item) => items.indexOf(item) >= focus) ?? left[0]));
      if (left.length) return null;
      if (!more.disabled) return rowsFrom(start() + size);
      seen.clear();
      return rowsFrom(0);
    },
    /** Gives the rows to turn to, if what was undone is on another screenful. */
    afterUndoing([row]) {
      const position = order().indexOf(row);
      if (position < 0 || visible().some((item) => item.row === row)) return null;
      order().slice(0, position).forEach((earlier) => seen.add(earlier));
      return rowsFrom(position - (position % size));
    },
    pressed(key) {
      const step = { arrowleft: -1, arrowright: 1, arrowup: -columns, arrowdown: columns }[key];
      if (step) moveTo(focus + step);
      if (key === " ") tiles[focus]?.click();
      if (key === "z") tiles[focus]?.querySelector(".enlarge")?.click();
      if (list.keys.length && (key === "all" || key === "escape")) selectAll(key === "all");
    },
  };
}

function heading({ title }, place, actions) {
  const isLabelled = place.view === "labelled";
  if (title) {
    const others = Object.entries(ASIDE).map(([view, [key, name]]) => (
      Object.assign(button("button", key, () => actions.go({ view }), name), { ariaCurrent: view === place.view })
    ));
    return [el("h2", {}, title), place.view in ASIDE && el("div.actions", {}, others)];
  }
  function neighbour(step) {
    const labels = actions.classes().filter((row) => row[isLabelled ? 1 : 2] || row[0] === place.class).map((row) => row[0]);
    actions.go({ class: labels.at((labels.indexOf(place.class) + step) % labels.length) });
  }
  const search = () => {
    const { left, bottom: top } = byId("view").firstChild.getBoundingClientRect();
    pickClass(actions.classes, false, { left, top, width: SEARCH_WIDTH, height: 0.6 * innerHeight }, (label) => actions.go({ class: label }));
  };
  return [
    el("h2", {}, className(place.class)),
    el(
      "div.actions", {},
      button("button", "[", () => neighbour(-1), "Previous"),
      button("button", "]", () => neighbour(1), "Next"),
      button("button", "J", search, "Jump to a class"),
      button("button", "V", () => actions.go({ view: isLabelled ? "grid" : "labelled" }), isLabelled ? "Guesses" : "Labelled"),
    ),
  ];
}
