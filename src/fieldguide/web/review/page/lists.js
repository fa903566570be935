// The lists that a grid can show: their words, their captions, and the keys of the decisions that each offers.

import { className, el, percent } from "./elements.js";

const guess = (words, item) => el("span", {}, words, className(item.guess));
export const outcome = (item) => el("b", {}, item.label ? className(item.label) : item.status);

export const LISTS = {
  grid: {
    advice: "Select and correct the wrong ones, then confirm the rest.",
    empty: ["No guesses of this class are left", "Go on to another class."],
    caption: (item, label) => [item.guess === label ? percent(item.confidence) : el("b", {}, guess("Model now: ", item))],
    keys: ["Enter", "/", "N", "S"],
  },
  labelled: {
    advice: "These have this label. Select any that should not.",
    empty: ["Nothing has this label yet", "Confirm some of the guesses."],
    caption: (item) => (item.guess === item.label ? [] : [guess("Model: ", item)]),
    keys: ["/", "N"],
  },
  unfamiliar: {
    title: "Unfamiliar inputs",
    advice: "These look unlike every class. Several alike may be a missing one.",
    empty: ["Nothing looks unfamiliar", "Inputs that fit no class would be listed here."],
    caption: (item) => [guess("Nearest: ", item)],
    keys: ["M", "/", "N", "S"],
  },
  suspects: {
    title: "Suspect labels",
    advice: "The other labelled inputs speak against these labels.",
    empty: ["No label looks wrong", "A label can be judged once its class has a few others."],
    caption: (item) => [el("s", {}, className(item.label)), el("b", {}, className(item.guess)), `Chance of a mistake: ${percent(item.confidence)}`],
    keys: ["M", "K", "/", "N"],
  },
  aside: {
    title: "Set aside",
    advice: "You skipped these, or found no class for them.",
    empty: ["Nothing is set aside", "Inputs that you skip or mark as none of these are listed here."],
    caption: (item) => [outcome(item), guess("Model: ", item)],
    keys: ["M", "/", "N"],
  },
  copies: {
    title: "Copies",
    advice: "These are not asked about. An exact copy shares the label of its original, and a near copy needs its own.",
    empty: ["Nothing was passed over", "Inputs that are the same as another, or nearly so, would be listed here."],
    caption: (item) => [
      item.copyOf ? el("span", { title: item.copyOf }, "Copy of ", el("bdi", {}, item.copyOf.split(/[/\\]/).at(-1))) : "Nearly a copy",
      item.isOpen ? guess("Model: ", item) : outcome(item),
    ],
    keys: ["M", "/", "N"],
  },
  unreadable: {
    title: "Unreadable inputs",
    advice: "Mend these, and start the review again to label them.",
    empty: ["Every input could be read", "Broken files and empty texts would be listed here."],
    caption: (item) => [el("b", {}, item.reason)],
    keys: [],
  },
};
