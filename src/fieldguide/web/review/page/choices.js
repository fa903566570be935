// The likeliest classes of one input, of which a press chooses one.

import { bar, button, byId, className, el, percent, shownInput } from "./elements.js";
import { pickClass } from "./picker.js";

export const because = (words) => words.length > 0 && el("span.description", {}, "Because of", words.flatMap((word) => [" ", el("mark", {}, el("bdi", {}, word))]));
export const searchBeside = (actions, onPick, mayAdd = true) => pickClass(actions.classes, mayAdd, byId("view").querySelector(".choices").getBoundingClientRect(), onPick);

export function choices(kind, item, actions) {
  const decide = (label, status) => actions.decide([{ item, label, status }]);
  const give = (label, isNew) => decide(label, isNew ? "new class" : label === item.guess ? "accepted" : "corrected");
  return el(
    "div.choices", {},
    el("div.candidates", {}, item.candidates.map((candidate, at) => candidateButton(kind, candidate, at, item.words, give, actions))),
    el(
      "div.actions", {},
      button("button", "/", () => searchBeside(actions, give), "Other or new class"),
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
    isGuess && because(words),
    isGuess && candidate.description && el("span.description.quiet", { dir: "auto" }, candidate.description),
    examples.length > 0 && el("span.examples", {}, shown),
    isGuess && !examples.length && el("span.description.quiet", {}, "No labelled examples of this class yet."),
  );
  element.dataset.key = isGuess ? "enter 1" : `${at + 1}`;
  return element;
}
