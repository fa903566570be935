// One input at a time, with its likeliest classes.

import { bar, button, className, el, emptyState, percent, shownInput } from "./elements.js";
import { pickClass } from "./picker.js";

export function labelView({ summary, items }, actions) {
  const [item, ...next] = items;
  if (!item) {
    if (summary.pending && !summary.problem) return el("p.empty.loading", {}, "Choosing what to label next…");
    return emptyState("Nothing is left to suggest", "Every input has been looked at, or is nearly a copy of one that has. Check the suspect labels, or download.");
  }
  if (summary.kind === "images") next.forEach((other) => shownInput("images", other, "large")); // fetched ahead

  const give = (label) => actions.decide([{ item, label, status: label === item.guess ? "accepted" : "corrected" }]);
  const leave = (status) => actions.decide([{ item, label: "", status }]);
  return el(
    `div.single.${summary.kind}`, {},
    el(
      "figure", {},
      el("div.stage", {}, shownInput(summary.kind, item, "large")),
      summary.kind === "images" && el("figcaption.quiet", {}, el("bdi", {}, item.name)),
      item.isUnfamiliar && el("p.notice", {}, "This looks unlike every class. It may need a new one, or none."),
    ),
    el(
      "div.choices", {},
      item.candidates.map((candidate, at) => candidateButton(summary.kind, candidate, at, give)),
      el(
        "div.actions", {},
        button("button", "/", () => pickClass(actions.classes(), true, give), "Other or new class"),
        button("button", "N", () => leave("none of these"), "None of these"),
        button("button", "S", () => leave("skipped"), "Skip"),
      ),
    ),
  );
}

function candidateButton(kind, candidate, at, give) {
  const isGuess = at === 0;
  const examples = candidate.examples.slice(0, isGuess ? (kind === "texts" ? 3 : 4) : kind === "texts" ? 1 : 2);
  const element = el(
    isGuess ? "button.candidate.guess" : "button.candidate", { onclick: () => give(candidate.label) },
    el("kbd", {}, isGuess ? "Enter" : `${at + 1}`),
    el("span.name", {}, className(candidate.label), bar(candidate.confidence)),
    el("span.quiet", {}, percent(candidate.confidence)),
    isGuess && candidate.description && el("span.description.quiet", { dir: "auto" }, candidate.description),
    examples.length > 0 && el("span.examples", {}, examples.map((example) => shownInput(kind, example, "small"))),
    isGuess && !examples.length && el("span.description.quiet", {}, "No labelled examples of this class yet."),
  );
  element.dataset.key = isGuess ? "enter 1" : `${at + 1}`;
  return element;
}
