// The lists that a grid can show: their words, their captions, and the keys of the decisions that each offers.

import { className, el, percent } from "./elements.js";

const guess = (words, item) => el("span", {}, words, className(item.guess));
export const outcome = (item) => el("b", {}, item.label && item.status !== "none of these" ? className(item.label) : item.status);

// What each key says of an input in the list of a class. All but Enter come with the words on their button.
const ANSWERS = {
  Enter: (item, label) => ({ label, status: "confirmed" }),
  M: ["Take the model's label", (item) => ({ label: item.guess, status: "confirmed" })],
  K: ["Keep mine", (item) => ({ label: item.label, status: "checked" })],
  N: ["None of these", () => ({ label: "", status: "none of these" })],
  S: ["Skip", () => ({ label: "", status: "skipped" })],
};

const LISTS = {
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

// For a multi-label model, an answer gives the labels that an input has `among` some classes, or else among all.
const whole = (label, among) => ({ label, among, status: "confirmed", said: label.join(", ") || "no label" });
const verdict = (has, label) => ({ ...whole(has ? [label] : [], [label]), said: has ? label : `not ${label}` });
const named = (words, labels, tag = "span") => el(tag, {}, words, className(labels.join(", ") || "no label"));
const lacking = (some, others) => some.filter((label) => !others.includes(label));

const SET_ANSWERS = {
  ...ANSWERS,
  M: ["Take the model's labels", (item) => whole(item.guesses)],
  K: ["Keep mine", () => ({ ...whole([], []), status: "checked", said: "kept" })],
};
const ONE_CLASS = {
  answers: {
    ...ANSWERS,
    Enter: (item, label) => verdict(item.first.isGiven, label), // as the tile said when it was first seen
    Y: ["Yes", (item, label) => verdict(true, label)],
    N: ["No", (item, label) => verdict(false, label)],
  },
  outcome: (item, label) => el("b", {}, !item.isKnown ? item.status : item.labels.includes(label) ? "Yes" : "No"),
};
const WHOLE_SETS = { keys: ["M", "I"], outcome: (item) => (item.label ? named("", item.labels, "b") : outcome(item)) };

const MULTI_LABEL_LISTS = {
  grid: {
    ...LISTS.grid, ...ONE_CLASS,
    advice: "Does each have this class? Correct the wrong answers, then confirm the rest.",
    empty: ["No input is waiting for this class", "Go on to another class."],
    caption: (item) => [el("span", {}, el("b", {}, item.first.isGiven ? "Yes" : "No"), ` ${percent(item.confidence)}`)],
    keys: ["Enter", "Y", "N", "S", "I"],
  },
  labelled: { ...LISTS.labelled, ...ONE_CLASS, caption: (item) => [named("", item.labels)], keys: ["N", "I"] },
  suspects: {
    ...LISTS.suspects, ...WHOLE_SETS,
    answers: { ...SET_ANSWERS, M: [SET_ANSWERS.M[0], (item) => whole(item.guesses, [...item.labels, ...item.guesses])] },
    caption: (item) => [
      named("Yours: ", item.labels),
      ...[["Add ", lacking(item.guesses, item.labels)], ["Remove ", lacking(item.labels, item.guesses)]].flatMap(([words, labels]) => (labels.length ? [named(words, labels, "b")] : [])),
      `Chance of a mistake: ${percent(item.confidence)}`,
    ],
    keys: ["M", "K", "I"],
  },
  partly: {
    ...WHOLE_SETS,
    title: "Labelled in part",
    advice: "Some classes are still unknown for these.",
    empty: ["Nothing is labelled in part", "Inputs from a grid, or from before a class was added, are listed here."],
    caption: (item) => [named("Yours: ", item.labels), named("With the model's: ", item.guesses)],
  },
  aside: {
    ...LISTS.aside, ...WHOLE_SETS,
    advice: "You skipped these.",
    empty: ["Nothing is set aside", "Inputs that you skip are listed here."],
    caption: (item) => [named("Model: ", item.guesses)],
  },
  copies: { ...LISTS.copies, ...WHOLE_SETS },
  unreadable: LISTS.unreadable,
};

export function listsOf({ isMultiLabel }) {
  const [lists, answers] = isMultiLabel ? [MULTI_LABEL_LISTS, SET_ANSWERS] : [LISTS, ANSWERS];
  return Object.fromEntries(Object.entries(lists).map(([view, list]) => [view, { answers, ...list }]));
}
