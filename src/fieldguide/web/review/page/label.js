// One input at a time, with its likeliest classes. They stay as they are while it is shown, unless the classes change.

import { checkChoices } from "./check.js";
import { choices } from "./choices.js";
import { button, byId, count, el, emptyState, shownInput, wholeInput } from "./elements.js";
import { screenChanged } from "./seen.js";
import { ticks } from "./ticks.js";

export function labelView(actions, isCheck) {
  let item, drawn, toggled;
  const focus = () => (byId("view").querySelector(".stage") ?? byId("view")).focus(); // so that keys scroll a text

  function update({ summary, items: [first, ...next] }) {
    const isOther = !first || first.row !== item?.row;
    const offer = JSON.stringify(first ? [first.row, summary.classes.map(([label]) => label)] : summary);
    if (offer === drawn || (isOther && item && document.querySelector("dialog[open]"))) return;
    [item, drawn] = [first, offer];
    screenChanged();
    if (!item) return byId("view").replaceChildren(isCheck ? emptyState("Nothing is left to check", "Every input is labelled or checked.") : nothingLeft(summary, actions));
    if (isOther) toggled = new Map();
    const offered = isCheck ? checkChoices(summary, item, actions, toggled) : (summary.isMultiLabel ? ticks : choices)(summary.kind, item, actions, toggled);
    if (!isOther) return byId("view").querySelector(".choices").replaceWith(offered);
    const figure = wholeInput(summary.kind, item, "large");
    if (item.isUnfamiliar) figure.append(el("p.notice", {}, "This looks unlike every class. It may need a new one, or none."));
    byId("view").replaceChildren(el(`div.single.${summary.kind}`, {}, figure, offered));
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
