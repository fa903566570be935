// One input at a time, with its likeliest classes. They stay as they are while it is shown, unless the classes change.

import { bar, button, byId, className, count, el, emptyState, percent, shownInput, wholeInput } from "./elements.js";
import { pickClass } from "./picker.js";
import { screenChanged } from "./seen.js";

export function labelView(actions) {
  let item, drawn;
  const focus = () => (byId("view").querySelector(".stage") ?? byId("view")).focus(); // so that keys scroll a text

  function update({ summary, items: [first, ...next] }) {
    const isOther = !first || first.row !== item?.row;
    const offer = JSON.stringify(first ? [first.row, summary.classes.map(([label]) => label)] : summary);
    if (offer === drawn || (isOther && item && document.querySelector("dialog[open]"))) return;
    [item, drawn] = [first, offer];
    screenChanged();
    if (!item) return byId("view").replaceChildren(nothingLeft(summary, actions));
    if (!isOther) return byId("view").querySelector(".choices").replaceWith(choices(summary.kind, item, actions));
    const figure = wholeInput(summary.kind, item, "large");
    if (item.isUnfamiliar) figure.append(el("p.notice", {}, "This looks unlike every class. It may need a new one, or none."));
    byId("view").replaceChildren(el(`div.single.${summary.kind}`, {}, figure, choices(summary.kind, item, actions)));
    focus();
    if (summary.kind === "images") {
      figure.querySelector("img").onclick = () => actions.enlarge(item);
      figure.querySelector("figcaption").append(button("button", "Z", () => actions.enlarge(item), "Enlarge"));
      next.forEach((other) => shownInput("images", other, "large")); // fetched ahead
    }
  }

  return { update, focus, rows: () => (item ? [item.row] : []) };
}

function nothingLeft(summary, actions) {
  if (summary.pending && !summary.problem) return el("p.empty.loading", {}, "Choosing what to label next…");
  return emptyState(
    "Nothing is left to suggest", "Every input has been looked at, or is a copy of one that has. Check the suspect labels, or download.",
    summary.copies > 0 && el("button", { onclick: () => actions.go({ view: "copies" }) }, `Show the copies (${count(summary.copies)})`),
  );
}

function choices(kind, item, actions) {
  const decide = (label, status) => actions.decide([{ item, label, status }]);
  const give = (label, isNew) => decide(label, isNew ? "new class" : label === item.guess ? "accepted" : "corrected");
  const search = () => pickClass(actions.classes, true, byId("view").querySelector(".choices").getBoundingClientRect(), give);
  return el(
    "div.choices", {},
    el("div.candidates", {}, item.candidates.map((candidate, at) => candidateButton(kind, candidate, at, item.words, give, actions))),
    el(
      "div.actions", {},
      button("button", "/", search, "Other or new class"),
      button("button", "N", () => decide("", "none of these"), "None of these"),
      button("button", "S", () => decide("", "skipped"), "Skip"),
    ),
  );
}

function candidateButton(kind, candidate, at, words, give, actions) {
  const isGuess = at === 0;
  const examples = candidate.examples.slice(0, isGuess ? (kind === "texts" ? 3 : 4) : kind === "texts" ? 1 : 2);
  const shown = examples.map((example) => shownInput(kind, example, "small"));
  const onclick = ({ target }) => (target.matches("img") ? actions.enlarge(examples[shown.indexOf(target)]) : give(candidate.label));
  const element = el(
    isGuess ? "button.candidate.guess" : "button.candidate", { onclick },
    el("kbd", {}, isGuess ? "Enter" : `${at + 1}`),
    el("span.name", {}, className(candidate.label), bar(candidate.confidence)),
    el("span.quiet", {}, percent(candidate.confidence)),
    isGuess && words.length > 0 && el("span.description", {}, "Because of", words.flatMap((word) => [" ", el("mark", {}, el("bdi", {}, word))])),
    isGuess && candidate.description && el("span.description.quiet", { dir: "auto" }, candidate.description),
    examples.length > 0 && el("span.examples", {}, shown),
    isGuess && !examples.length && el("span.description.quiet", {}, "No labelled examples of this class yet."),
  );
  element.dataset.key = isGuess ? "enter 1" : `${at + 1}`;
  return element;
}
