// Runs the page. It moves on only once the server has a decision on disk.

import { byId, count, el } from "./elements.js";
import { gridView } from "./grid.js";
import { labelView } from "./label.js";
import { listsOf } from "./lists.js";
import { refreshSearch } from "./picker.js";
import { showProgress } from "./progress.js";
import { pressBegan, screenChanged, wereSeen } from "./seen.js";
import { GONE, fetched, request } from "./server.js";
import { showEnlarged } from "./viewer.js";

const POLL_MILLISECONDS = 1000;
const TABS = { labelled: "grid", copies: "aside", unreadable: "aside", one: "label" };

let place = null, cameFrom = null, summary = null, view = null, isBusy = false, steps = 0, lastFailure = "";
const queued = [];

const actions = {
  classes: () => summary.classes,
  focus: () => view.focus(),
  go: (changes) => step(() => open({ ...place, ...changes }, true)),
  turnTo: (rows) => step(() => turnTo(rows)),
  enlarge: (item) => step(async () => showEnlarged(summary.kind, await request(`input/${item.row}`))),
  decide(choices) {
    if (isBusy || !choices.length) return;
    byId("early").hidden = wereSeen(choices.length);
    if (byId("early").hidden) step(() => save(choices));
  },
};

const here = () => ({ ...place, rows: view.rows() });
const isOneByOne = () => ["label", "check", "one"].includes(place?.view);
const inAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const isClass = (label) => summary.classes.some((row) => row[0] === label);

/** Opens a view afresh. A class that does not exist gives way to the one with most guesses. */
async function open(wanted, isNewEntry = false) {
  summary ??= (await request("state")).summary;
  const isOne = wanted.view === "one" && /^\d+$/.test(wanted.row);
  const next = {
    view: isOne || wanted.view === "check" || Object.hasOwn(listsOf(summary), wanted.view) ? wanted.view : "label",
    ...(isOne && { row: wanted.row }),
    class: isClass(wanted.class) ? wanted.class : summary.classes.reduce((most, row) => (row[2] > most[2] ? row : most))[0],
  };
  const answer = await request("state", next), address = `#${new URLSearchParams(next)}`;
  if (isNewEntry && address !== location.hash) history.pushState(null, "", address);
  else history.replaceState(null, "", address);
  if (place?.view !== "one") cameFrom = place;
  place = next;
  view = isOneByOne() ? labelView(actions, place.view === "check") : gridView(answer, place, actions);
  for (const tab of document.querySelectorAll("nav button")) tab.ariaCurrent = tab.dataset.view === (TABS[place.view] ?? place.view);
  showProgress(answer.summary, place, actions);
  show(answer);
  view.focus();
}

async function turnTo(rows) {
  if (rows) show(await request("state", { ...place, rows }));
}

async function save(choices) {
  const body = choices.map(({ item, label, among, status }) => ({ row: item.row, was: item.label, guess: item.guess, label, among, status }));
  const answer = await request("decide", here(), { choices: body });
  show(answer);
  screenChanged();
  await turnTo(view.afterDeciding?.(body.map((choice) => choice.row)));
  const what = choices.length === 1 ? choices[0].said || choices[0].label || choices[0].status : `${count(choices.length)} decisions`;
  byId("saved").textContent = answer.overruled
    ? `${count(answer.overruled)} had been changed elsewhere, and stayed so.`
    : `Saved to ${summary.labelsFile}: ${what}`;
  if (place.view === "one") await open(cameFrom ?? {}, true);
}

async function undo() {
  const answer = await request("undo", here(), {});
  show(answer);
  await turnTo(view.afterUndoing?.(answer.undone));
  view.focus();
  byId("saved").textContent = answer.undone.length === 1 ? "Undid the last decision" : `Undid ${count(answer.undone.length)} decisions`;
}

/** Labelling goes on while the model catches up and the file is written. */
async function download(extension) {
  byId("formats").hidePopover();
  view?.focus();
  if (!byId("downloading").hidden) return;
  byId("downloading").hidden = false;
  try {
    const precision = byId("precision").value, name = precision ? `labels-${Math.round(100 * precision)}-percent-right` : "all-labels";
    const href = URL.createObjectURL(await (await fetched(`all-labels.${extension}?precision=${precision}`)).blob());
    el("a", { href, download: `${name}.${extension}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    showError(error.message);
  }
  byId("downloading").hidden = true;
}

/** One thing at a time. What is asked for meanwhile follows, unless it fails. */
async function step(work) {
  if (isBusy) return queued.push(() => step(work));
  byId("view").ariaBusy = isBusy = true;
  steps++;
  try {
    await work();
    showError("");
  } catch (error) {
    showError(error.message);
    queued.length = 0;
    if (!view) byId("view").replaceChildren();
  }
  byId("view").ariaBusy = isBusy = false;
  while (!isBusy && queued.length) queued.shift()();
}

function showError(failure) {
  const problem = summary?.problem && `Your decisions are saved, but the model has not learned them all. ${summary.problem}`;
  byId("error").textContent = (lastFailure = failure) || problem || "";
  byId("error").hidden = !byId("error").textContent;
}

function show(answer) {
  const before = summary;
  summary = answer.summary;
  view.update(answer); // first, since focusing it lays out the page, which is slow with a new list of classes
  if (JSON.stringify(summary) !== JSON.stringify(before)) showProgress(summary, place, actions);
  if (String(summary.classes) !== String(before.classes)) refreshSearch();
  if (["grid", "labelled"].includes(place.view) && !isClass(place.class)) step(() => open(place));
}

/** Follows the model, the labels file and other tabs. */
async function poll() {
  const before = steps, answer = await request("state", here());
  if (steps !== before) return;
  show(answer);
  showError(lastFailure === GONE ? "" : lastFailure);
}

function press(key, time) {
  if (isBusy) return queued.push(() => press(key, time));
  if (byId("picker").open && key.length === 1) { // the start of a name, typed before the search had opened
    byId("search").value += key;
    byId("search").dispatchEvent(new Event("input"));
  }
  if (document.querySelector("dialog[open]")) return;
  pressBegan(time);
  const target = [...document.querySelectorAll("[data-key]:not([hidden], [hidden] *)")].find((element) => element.dataset.key.split(" ").includes(key));
  if (target) target.click();
  else view?.pressed?.(key);
}

document.addEventListener("keydown", (event) => {
  const isCommand = (event.ctrlKey && !event.altKey) || event.metaKey, typed = event.key.toLowerCase(); // AltGr types brackets
  const key = isCommand ? { z: "u", a: "all" }[typed] : typed;
  if (!key || event.target.closest("dialog") || (event.altKey && !event.ctrlKey && key.length > 1)) return;
  if (byId("formats").matches(":popover-open") && key !== "d") return; // the menu has the keyboard
  if (typed.length > 1 && !/^(enter|escape|arrow)/.test(typed)) return;
  if ((key === "enter" || key === " ") && event.target.closest("button")) return;
  if (isOneByOne() && /^( |all|arrow)/.test(key)) return; // these scroll or select a text
  event.preventDefault();
  if (!event.repeat || key.startsWith("arrow")) press(key, event.timeStamp);
});

addEventListener("popstate", () => {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const wanted = inAddress();
  step(() => open(wanted));
});
for (const tab of document.querySelectorAll("nav button")) tab.onclick = () => actions.go({ view: tab.dataset.view });
for (const button of document.querySelectorAll("[data-format]")) button.onclick = () => download(button.dataset.format);
for (const dialog of document.querySelectorAll("dialog")) dialog.addEventListener("close", () => view.focus());
byId("undo").onclick = () => step(undo);

await step(() => open(inAddress()));
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
  if (view && !isBusy && !document.hidden) await poll().catch((error) => showError(error.message));
}
