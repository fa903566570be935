// Everything around the view: the counts, the classes, and what the model is doing.

import { bar, byId, className, count, el, percent } from "./elements.js";
import { showMeasured } from "./measured.js";

const MOST_CLASSES = 300;

export function showProgress(summary, place, actions) {
  const aside = [
    [summary.checked, "checked", "check"], [summary.partly, "in part", "partly"],
    [summary.none, "none of these", "aside"], [summary.skipped, "skipped", "aside"],
    [summary.copies, summary.copies === 1 ? "copy" : "copies", "copies"], [summary.unreadable, "unreadable", "unreadable"],
  ];
  const link = ([number, what, view]) => number > 0 && el("button", { onclick: () => actions.go({ view }) }, `${count(number)} ${what}`);
  document.title = `${summary.model} · fieldguide review`;
  byId("model").textContent = summary.model;
  byId("undo").disabled = !summary.canUndo;
  byId("unfamiliar").hidden = !summary.unfamiliar;
  byId("unfamiliar").textContent = count(summary.unfamiliar ?? 0);
  byId("unfamiliar").parentElement.hidden = summary.isMultiLabel;
  byId("progress").replaceChildren(
    figure(count(summary.labelled), `labelled, of ${count(summary.inputs)}`, summary.labelled / summary.inputs),
    ...(summary.measured ? [] : acceptedLately(summary.lately)), // the checks say it better
    el("p.links", {}, aside.map(link)),
  );
  showMeasured(summary, actions);
  requestAnimationFrame(() => setTimeout(showClasses, 0, summary.classes, place, actions)); // once the input is drawn
  const learning = byId("learning");
  learning.className = summary.isLearning ? "loading" : "";
  learning.textContent = summary.isLearning ? "The model is learning"
    : summary.problem ? "The model is behind"
    : summary.pending ? `${count(summary.pending)} to learn in the next round` : "The model is up to date";
}

function acceptedLately({ accepted, of }) {
  return [
    figure(of ? percent(accepted / of) : "–", "accepted lately", accepted / of || 0),
    el("p.quiet.remark", {}, "Hard inputs come first, so this is usually below the accuracy."),
  ];
}

function figure(value, words, share) {
  return el("div.figure", {}, el("strong", {}, value), " ", el("span.quiet", {}, words), bar(share));
}

function showClasses(classes, place, actions) {
  const sorted = classes.toSorted((one, other) => other[1] - one[1]);
  const isShown = (label) => label === place.class && (place.view === "grid" || place.view === "labelled");
  byId("classes").replaceChildren(
    // The keyboard reaches a class through the search, so these are no tab stops.
    ...sorted.slice(0, MOST_CLASSES).map(([label, labelled]) => el("li", {}, el(
      "button", { tabIndex: -1, title: label, ariaCurrent: isShown(label), onclick: () => actions.go({ view: "grid", class: label }) },
      className(label), el("span.quiet", {}, count(labelled)), bar(labelled / (sorted[0][1] || 1)),
    ))),
    el("li.quiet", {}, sorted.length > MOST_CLASSES && `and ${count(sorted.length - MOST_CLASSES)} more`),
  );
}
