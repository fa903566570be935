// Building blocks. Strings only ever become text nodes, so names and texts cannot become markup.

export const LONG_TEXT = 200;

export const byId = (id) => document.getElementById(id);
export const count = (number) => number.toLocaleString("en");

/** Rounding never makes a share look like all or nothing. */
export function percent(share) {
  if (share > 0 && share < 0.005) return "<1%";
  return share >= 0.995 && share < 1 ? ">99%" : `${Math.round(100 * share)}%`;
}

/** An element from "tag.class.class", its properties and its children. False children are left out. */
export function el(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...children.flat().filter(Boolean));
  return element;
}

/** A class name, which may break after its underscores and may run right to left. */
export function className(label) {
  return el("bdi", {}, label.split(/(?<=_)/).flatMap((part) => [part, el("wbr")]));
}

/** A button that its key presses too. */
export function button(selector, key, onclick, ...content) {
  const element = el(selector, { onclick }, ...content, " ", el("kbd", {}, key));
  element.dataset.key = key.toLowerCase();
  return element;
}

/** The button for one of a list of classes. The first nine have a number key. */
export function numbered(selector, at, properties, ...content) {
  const key = at < 9 && `${at + 1}`, element = el(selector, properties, el("span", {}, key && el("kbd", {}, key)), ...content);
  if (key) element.dataset.key = key;
  return element;
}

export function bar(share) {
  const filled = el("span");
  filled.style.width = `${100 * share}%`;
  return el("span.bar", {}, filled);
}

/** The photo or the text itself. */
export function shownInput(kind, item, size) {
  if (kind === "texts") return el("p.text", { dir: "auto" }, item.name);
  return el("img", { loading: size === "small" ? "lazy" : "eager", src: `photo/${size}/${item.row}`, alt: item.name, title: item.name, draggable: false });
}

/** All that is known of an input: the other columns of its row, and its whole text, or its photo and path. */
export function wholeInput(kind, item, size) {
  const cells = item.columns.map(([header, cell]) => el("div", {}, el("dt", {}, header), el("dd", { dir: "auto" }, cell)));
  return el(
    `figure.${kind}`, {},
    cells.length > 0 && el("dl", {}, cells),
    el(item.name.length > LONG_TEXT ? "div.stage.long" : "div.stage", { tabIndex: 0 }, shownInput(kind, item, size)),
    kind === "images" && el("figcaption.quiet", {}, el("bdi", {}, item.name)),
  );
}

export function emptyState(title, advice, action) {
  return el("div.empty", {}, el("h2", {}, title), el("p", {}, advice), action);
}
