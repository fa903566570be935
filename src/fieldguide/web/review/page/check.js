// The choices for a random input. They are in a fixed order and show nothing of the model's guess, which would sway the answer.

import { searchBeside } from "./choices.js";
import { button, className, el, numbered } from "./elements.js";
import { ticks } from "./ticks.js";

const STATUS = "check sample", MOST_LISTED = 200;

export function checkChoices(summary, item, actions, toggled) {
  const labels = summary.classes.map(([label]) => label).sort(new Intl.Collator("en", { numeric: true }).compare).slice(0, MOST_LISTED);
  const element = summary.isMultiLabel
    ? ticks(summary.kind, { ...item, guesses: [], candidates: labels.map((label) => ({ label, words: [] })) }, actions, toggled, STATUS)
    : oneOf(labels, (label) => actions.decide([{ item, label, status: STATUS }]), actions);
  element.classList.add("check");
  element.prepend(el(
    "p.quiet", {}, el("b", {}, "A test for the model. "),
    "This input was picked at random, and the model never learns your answer. Skipping the hard ones would flatter it, so press N if you cannot tell.",
  ));
  return element;
}

function oneOf(labels, give, actions) {
  const row = (label, at) => numbered("button.candidate", at, { onclick: () => give(label) }, el("span.name", {}, className(label)));
  return el(
    "div.choices", {}, el("div.candidates", {}, labels.map(row)),
    el("div.actions", {}, button("button", "/", () => searchBeside(actions, give, false), "Search"), button("button", "N", () => give("(none)"), "None of these")),
  );
}
