// The search over all classes, which can also name a new one.

import { byId, className, count, el } from "./elements.js";

const MOST_MATCHES = 50;
const folded = (name) => name.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[\s_-]+/g, " ").trim();

function matching(classes, query) {
  const words = query.split(" ");
  const rank = (name) => (name === query ? 0 : name.startsWith(query) ? 1 : ` ${name}`.includes(` ${query}`) ? 2 : 3);
  return classes
    .map(([label, labelled]) => ({ label, labelled, name: folded(label) }))
    .filter(({ name }) => words.every((word) => name.includes(word)))
    .sort((one, other) => rank(one.name) - rank(other.name))
    .slice(0, MOST_MATCHES);
}

export function pickClass(classes, mayAdd, onPick) {
  const dialog = byId("picker"), search = byId("search"), list = byId("matches");
  let options = [], active = 0;

  function choose(option) {
    dialog.close();
    byId("view").focus();
    onPick(option.label);
  }

  function activate(position) {
    active = Math.max(0, Math.min(position, options.length - 1));
    [...list.children].forEach((item, at) => (item.ariaSelected = at === active));
    list.children[active]?.scrollIntoView({ block: "nearest" });
    search.setAttribute("aria-activedescendant", `match-${active}`);
  }

  search.oninput = () => {
    const query = folded(search.value);
    options = matching(classes, query);
    if (mayAdd && query && options[0]?.name !== query) options.push({ label: search.value.trim(), isNew: true });
    list.replaceChildren(...options.map((option, at) => el(
      "li", { id: `match-${at}`, role: "option", onclick: () => choose(option) },
      option.isNew ? el("b", {}, "Add the class “", className(option.label), "”") : className(option.label),
      option.labelled > 0 && el("span.quiet", {}, count(option.labelled)),
    )));
    if (!options.length) list.append(el("li.quiet", {}, "No class has that name."));
    activate(0);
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
  dialog.showModal();
  search.oninput();
}
