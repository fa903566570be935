// A screenful of inputs. Actions apply to the selected ones, or else to the one in focus.

import { button, className, count, el, emptyState, percent, shownInput } from "./elements.js";
import { pickClass } from "./picker.js";

const HINTS = [["Arrows", " move "], ["Space", " select "], ["E", " select all"]];
const VIEWS = {
  grid: {
    advice: "Select and correct the wrong ones, then confirm the rest.",
    empty: ["No guesses of this class are left", "Go on to another class."],
    caption: (item) => [percent(item.confidence)],
  },
  labelled: {
    advice: "These have this label. Select any that should not.",
    empty: ["Nothing has this label yet", "Confirm some of the guesses."],
    caption: (item) => (item.guess === item.label ? [] : ["Model: ", className(item.guess)]),
  },
  unfamiliar: {
    title: "Unfamiliar inputs",
    advice: "These look unlike every class. Several alike may be a missing one.",
    empty: ["Nothing looks unfamiliar", "Inputs that fit no class would be listed here."],
    caption: (item) => ["Nearest: ", className(item.guess)],
  },
  suspects: {
    title: "Suspect labels",
    advice: "The other labelled inputs speak against these labels.",
    empty: ["No label looks wrong", "A label can be judged once its class has a few others."],
    caption: (item) => [el("s", {}, className(item.label)), el("b", {}, className(item.guess)), `Chance of a mistake: ${percent(item.confidence)}`],
  },
  aside: {
    title: "Set aside",
    advice: "You skipped these, or found no class for them.",
    empty: ["Nothing is set aside", "Inputs that you skip or mark as none of these are listed here."],
    caption: (item) => [el("b", {}, item.status), el("span", {}, "Model: ", className(item.guess))],
  },
};

export function gridView(state, place, actions) {
  const { summary } = state, items = [...state.items], words = VIEWS[place.view];
  const tiles = items.map((item) => el(
    "div.tile", { role: "option", tabIndex: -1, ariaSelected: false },
    shownInput(summary.kind, item, "small"), el("div.caption", {}, words.caption(item)),
  ));
  const grid = el(`div.grid.${summary.kind}`, { role: "listbox", ariaMultiSelectable: true, ariaLabel: "Inputs" }, tiles);
  let focus = 0;

  const isSelected = (at) => tiles[at].ariaSelected === "true";
  const targets = () => (items.some((_, at) => isSelected(at)) ? items.filter((_, at) => isSelected(at)) : [items[focus]]);
  const rest = () => items.filter((_, at) => !isSelected(at));
  const decide = (some, labelOf, status) => actions.decide(some.map((item) => ({ item, label: labelOf(item), status })));
  const changed = place.view === "suspects" || place.view === "labelled" ? "checked" : "confirmed";
  const restCount = el("span"), pages = el("div.actions.pager");

  function moveTo(position) {
    if (!tiles[position]) return;
    tiles[focus].tabIndex = -1;
    tiles[(place.focus = focus = position)].tabIndex = 0;
    tiles[focus].focus();
  }

  function select(from, to, selected) {
    for (let at = Math.min(from, to); at <= Math.max(from, to); at++) tiles[at].ariaSelected = selected;
    restCount.textContent = rest().length === items.length ? `all ${items.length}` : `the other ${rest().length}`;
  }

  tiles.forEach((tile, at) => (tile.onclick = (event) => {
    select(event.shiftKey ? focus : at, at, !isSelected(at));
    moveTo(at);
  }));

  const pick = (some) => pickClass(actions.classes(), true, (label) => decide(some, () => label, changed));
  const buttons = items.length > 0 && el(
    "div.actions", {},
    place.view === "grid" && button("button.primary", "Enter", () => decide(rest(), (item) => item.guess, changed), "Confirm ", restCount),
    place.view !== "grid" && place.view !== "labelled" && button("button", "M", () => decide(targets(), (item) => item.guess, changed), "Take the model's label"),
    place.view === "suspects" && button("button", "K", () => decide(targets(), (item) => item.label, changed), "Keep mine"),
    button("button", "/", () => pick(targets()), "Other or new class"),
    button("button", "N", () => decide(targets(), () => "", "none of these"), "None of these"),
    (place.view === "grid" || place.view === "unfamiliar") && button("button", "S", () => decide(targets(), () => "", "skipped"), "Skip"),
  );

  const view = el(
    "div", {},
    el("div.heading", {}, words.title ? el("h2", {}, words.title) : classHeading(summary, place, actions), pages),
    items.length
      ? [el("p.quiet", {}, words.advice, " ", el("span.hint", {}, ...HINTS.flatMap(([key, what]) => [el("kbd", {}, key), what]))), buttons, grid]
      : emptyState(...words.empty),
  );
  view.whenShown = () => {
    if (!tiles.length) return;
    // One key confirms them all, so none may lie out of sight.
    pages.replaceChildren(...pager(state, items.length, actions));
    view.scrollIntoView({ block: "start" });
    const bottom = document.querySelector("footer").getBoundingClientRect().top;
    const fitting = tiles.filter((tile) => tile.offsetTop === tiles[0].offsetTop || tile.getBoundingClientRect().bottom <= bottom);
    tiles.splice(fitting.length).forEach((tile) => tile.remove());
    items.length = fitting.length;
    pages.replaceChildren(...pager(state, items.length, actions));
    select(0, 0, false);
    moveTo(Math.min(place.focus, tiles.length - 1));
  };
  view.pressed = (key) => {
    if (!tiles.length) return;
    const columns = tiles.filter((tile) => tile.offsetTop === tiles[0].offsetTop).length;
    const step = { arrowleft: -1, arrowright: 1, arrowup: -columns, arrowdown: columns }[key];
    if (step) moveTo(focus + step);
    if (key === " ") select(focus, focus, !isSelected(focus));
    if (key === "e" || key === "escape") select(0, tiles.length - 1, key === "e" && rest().length > 0);
  };
  return view;
}

function classHeading(summary, place, actions) {
  const isLabelled = place.view === "labelled";
  const labels = summary.classes.filter((row) => row[isLabelled ? 1 : 2] || row[0] === place.class).map((row) => row[0]);
  const neighbour = (step) => actions.go({ class: labels.at((labels.indexOf(place.class) + step) % labels.length) });
  return [
    el("h2", {}, className(place.class)),
    el(
      "div.actions", {},
      button("button", "[", () => neighbour(-1), "Previous"),
      button("button", "]", () => neighbour(1), "Next"),
      button("button", "C", () => pickClass(actions.classes(), false, (label) => actions.go({ class: label })), "Class"),
      button("button", "V", () => actions.go({ view: isLabelled ? "grid" : "labelled" }), isLabelled ? "Guesses" : "Labelled"),
    ),
  ];
}

function pager({ start, total }, shown, actions) {
  const back = button("button", ",", () => actions.go({ start: Math.max(start - shown, 0) }), "Back");
  const more = button("button", ".", () => actions.go({ start: start + shown }), "More");
  [back.disabled, more.disabled] = [start === 0, start + shown >= total];
  return [el("span.quiet", {}, `${count(start + 1)}–${count(start + shown)} of ${count(total)}`), back, more];
}
