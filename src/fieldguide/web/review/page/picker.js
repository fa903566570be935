// The search over all classes, which can also name a new one.

import { byId, className, count, el } from "./elements.js";

const MOST_MATCHES = 50;
// Letter case and separators never tell classes apart. Accents do, but need not be typed to find one.
const folded = (name) => name.normalize("NFKD").toLowerCase().replace(/[\s_-]+/g, " ").trim();
const unaccented = (name) => folded(name).replace(/\p{M}/gu, "");

function matching(classes, typed) {
  const query = unaccented(typed), words = query.split(" ");
  const rank = ({ label, name }) => [label === typed, folded(label) === folded(typed), name === query, name.startsWith(query), name.includes(` ${query}`), true].indexOf(true);
  return classes
    .map(([label, labelled]) => ({ label, labelled, name: unaccented(label) }))
    .filter(({ name }) => words.every((word) => name.includes(word)))
    .sort((one, other) => rank(one) - rank(other))
    .slice(0, MOST_MATCHES);
}

export function refreshSearch() {
  if (byId("picker").open) byId("search").oninput();
}

/** Opens within the rectangle `room`. It asks `classes()` anew for every list, since they may change meanwhile. */
export function pickClass(classes, mayAdd, room, onPick) {
  const dialog = byId("picker"), search = byId("search"), list = byId("matches");
  let options = [], active = 0;

  function choose(option) {
    dialog.close();
    onPick(option.label, option.isNew);
  }

  function activate(position) {
    active = Math.max(0, Math.min(position, options.length - 1));
    [...list.children].forEach((item, at) => (item.ariaSelected = at === active));
    list.children[active]?.scrollIntoView({ block: "nearest" });
    search.setAttribute("aria-activedescendant", `match-${active}`);
  }

  search.oninput = (event) => {
    const typed = search.value.trim(), kept = !event && options[active]?.label;
    options = matching(classes(), typed);
    if (mayAdd && typed && folded(options[0]?.label ?? "") !== folded(typed)) options.push({ label: typed, isNew: true });
    list.replaceChildren(...options.map((option, at) => el(
      "li", { id: `match-${at}`, role: "option", onclick: () => choose(option) },
      option.isNew ? el("b", {}, "Add the class “", className(option.label), "”") : className(option.label),
      option.labelled > 0 && el("span.quiet", {}, count(option.labelled)),
    )));
    if (!options.length) list.append(el("li.quiet", {}, "No class has that name."));
    activate(options.findIndex((option) => option.label === kept));
  };
  search.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing || !(step || event.key === "Enter")) return;
    event.preventDefault();
    if (step) activate(active + step);
    else if (options.length) choose(options[active]);
  };
  dialog.onclick = (event) => event.target === dialog && dialog.close();

  search.value = "";
  search.placeholder = mayAdd ? "Search the classes, or name a new one" : "Search the classes";
  for (const side of ["left", "top", "width", "height"]) dialog.style.setProperty(`--${side}`, `${room[side]}px`);
  dialog.showModal();
  search.oninput();
}
