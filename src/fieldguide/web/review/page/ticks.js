// The choices of a multi-label model for one input: tick its classes, and confirm them all at once.

import { bar, button, className, el, numbered, percent } from "./elements.js";
import { because, searchBeside } from "./choices.js";

/** `toggled` holds what the person has changed, by class. It outlasts a change of the classes. A check has a fixed `checkStatus`. */
export function ticks(kind, item, actions, toggled, checkStatus) {
  const among = actions.classes().map(([label]) => label), guesses = new Set(item.guesses);
  for (const [label, { isNew }] of toggled) if (!isNew && !among.includes(label)) toggled.delete(label);
  const isTicked = (label) => toggled.get(label)?.isTicked ?? guesses.has(label);
  const offered = () => [...item.candidates, ...[...toggled.keys()].filter((label) => !item.candidates.some((own) => own.label === label)).map((label) => ({ label, words: [] }))];
  const ticked = () => offered().map(({ label }) => label).filter(isTicked);

  function give(label) {
    const isAsGuessed = label.length === guesses.size && label.every((own) => guesses.has(own));
    const status = checkStatus ?? (label.some((own) => !among.includes(own)) ? "new class" : isAsGuessed ? "accepted" : "corrected");
    actions.decide([{ item, label, among, status, said: label.join(", ") || "no label" }]);
  }

  function tick(label, isTicked, isNew = toggled.get(label)?.isNew) {
    toggled.set(label, { isTicked, isNew });
    draw();
    list.children[offered().findIndex((own) => own.label === label)].scrollIntoView({ block: "nearest" });
    actions.focus(); // or Enter would press the same button again
  }

  function row({ label, confidence, description, words }, at) {
    return numbered(
      "button.candidate.tick", at, { role: "checkbox", ariaChecked: isTicked(label), title: description ?? "", onclick: () => tick(label, !isTicked(label)) },
      el("span.name", {}, className(label), because(words), confidence !== undefined && bar(confidence)),
      el("span.quiet", {}, confidence === undefined ? !among.includes(label) && "new" : percent(confidence)),
    );
  }

  function draw() {
    const { length } = ticked();
    list.replaceChildren(...offered().map(row));
    total.textContent = length === 1 ? "1 label" : length ? `${length} labels` : "no label";
  }

  const list = el("div.candidates"), total = el("span");
  draw();
  return el(
    "div.choices", {}, list,
    button("button.primary", "Enter", () => give(ticked()), "Confirm ", total),
    el(
      "div.actions", {},
      button("button", "/", () => searchBeside(actions, (label, isNew) => tick(label, true, isNew), !checkStatus), checkStatus ? "Search" : "Other or new class"),
      button("button", "N", () => give([]), "No label"),
      !checkStatus && button("button", "S", () => actions.decide([{ item, label: "", status: "skipped" }]), "Skip"),
    ),
  );
}
