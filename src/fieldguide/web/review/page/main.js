// Talks to the server. The page moves on only once the server has a decision on disk.

import { byId, count, el } from "./elements.js";
import { gridView } from "./grid.js";
import { labelView } from "./label.js";
import { showProgress } from "./progress.js";

const POLL_MILLISECONDS = 1000;
const GONE = "The server does not answer, so nothing more is saved. Earlier decisions are safe. Start the review again, and open the address that it prints.";

const place = { view: "label", class: "", start: 0, focus: 0, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
let state = null, shown = null, isBusy = false, requests = 0, lastFailure = "";
const typedAhead = [];

const actions = {
  classes: () => state.summary.classes,
  go: (changes) => step(async () => {
    Object.assign(place, { start: 0, focus: 0 }, changes);
    if (!state) state = await request("state", { view: "" });
    place.class ||= state.summary.classes.reduce((most, row) => (row[2] > most[2] ? row : most))[0];
    history.replaceState(null, "", `#${new URLSearchParams({ view: place.view, class: place.class })}`);
    if (place.view === "suspects") byId("view").replaceChildren(el("p.empty.loading", {}, "Checking the labels…"));
    show(await request("state"));
  }),
  decide: (choices) => choices.length && step(async () => {
    const body = choices.map(({ item, label, status }) => ({ row: item.row, was: item.label, guess: item.guess, label, status }));
    const answer = await request("decide", {}, { choices: body });
    const what = choices.length === 1 ? choices[0].label || choices[0].status : `${count(choices.length - answer.overruled)} decisions`;
    byId("saved").textContent = answer.overruled
      ? `${count(answer.overruled)} had been labelled in another tab, and kept that label.`
      : `Saved to ${answer.summary.labelsFile}: ${what}`;
    if (place.view === "grid") place.focus = 0;
    show(answer);
  }),
};

async function request(path, query = {}, body = undefined) {
  requests++;
  const address = `${path}?${new URLSearchParams({ view: place.view, class: place.class, start: place.start, ...query })}`;
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(address, options).catch(() => null);
  if (!response || response.status === 403) throw new Error(GONE);
  const answer = await response.json().catch(() => ({ error: "The server failed. Its terminal says why." }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** One thing at a time. Keys typed meanwhile follow, unless it fails. */
async function step(work) {
  if (isBusy) return;
  isBusy = true;
  try {
    await work();
    showError("");
  } catch (error) {
    showError(error.message);
    typedAhead.length = 0;
    if (!shown) byId("view").replaceChildren();
  }
  isBusy = false;
  while (!isBusy && typedAhead.length) press(typedAhead.shift());
}

function showError(failure) {
  const problem = state?.summary.problem;
  byId("error").textContent = (lastFailure = failure) || (problem ? `Your labels are saved, but the model could not learn them. ${problem}` : "");
  byId("error").hidden = !byId("error").textContent;
}

function show(answer) {
  state = answer;
  place.start = answer.start ?? 0;
  shown = place.view === "label" ? labelView(state, actions) : gridView(state, place, actions);
  byId("view").replaceChildren(shown);
  byId("view").focus({ preventScroll: true });
  shown.whenShown?.();
  for (const tab of document.querySelectorAll("nav button")) tab.ariaCurrent = tab.dataset.view === place.view.replace("labelled", "grid");
  showProgress(state.summary, place, actions);
}

/** Follows the model and other tabs. What the person is looking at stays, unless it has been decided elsewhere. */
async function poll() {
  const first = state.items[0], isLabelling = place.view === "label", before = requests;
  const answer = await request("state", isLabelling ? { row: first?.row ?? "" } : first ? { view: "" } : {});
  if (isBusy || requests !== before + 1) return;
  const isOutdated = first ? isLabelling && answer.items[0]?.row !== first.row : answer.summary.revision !== state.summary.revision;
  if (isOutdated && !byId("picker").open) show(answer);
  else if (JSON.stringify(answer.summary) !== JSON.stringify(state.summary)) showProgress((state.summary = answer.summary), place, actions);
  showError(lastFailure === GONE ? "" : lastFailure);
}

function press(key) {
  if (byId("picker").open) { // the start of a name, typed before the search had opened
    if (key.length === 1) byId("search").value += key;
    return byId("search").oninput();
  }
  const target = [...document.querySelectorAll("[data-key]")].find((element) => element.dataset.key.split(" ").includes(key));
  if (target) target.click();
  else shown?.pressed?.(key);
}

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase(), isCommand = (event.ctrlKey && !event.altKey) || event.metaKey; // AltGr types brackets
  if (event.target.closest("dialog") || (isCommand && key !== "z") || (event.altKey && !event.ctrlKey && key.length > 1)) return;
  if (key.length > 1 && !/^(enter|escape|arrow)/.test(key)) return;
  if ((key === "enter" || key === " ") && event.target.closest("button, a")) return;
  if (place.view === "label" && (key === " " || key.startsWith("arrow"))) return;
  event.preventDefault();
  if (event.repeat && !key.startsWith("arrow")) return; // a held key must not accept what nobody has seen
  const meant = isCommand ? "u" : key;
  if (isBusy) typedAhead.push(meant);
  else press(meant);
});

for (const tab of document.querySelectorAll("nav button")) tab.onclick = () => actions.go({ view: tab.dataset.view });
byId("undo").onclick = () => step(async () => {
  const answer = await request("undo", {}, {});
  byId("saved").textContent = answer.undone.length === 1 ? "Undid the last decision" : `Undid ${count(answer.undone.length)} decisions`;
  show(answer);
});
byId("download").addEventListener("click", () => byId("view").focus());

await actions.go({});
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
  if (shown && !isBusy && !document.hidden) await poll().catch((error) => showError(error.message));
}
