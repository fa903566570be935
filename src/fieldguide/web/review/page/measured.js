// What the checks show, in words that tell a person when they are done.

import { bar, byId, count, el, percent } from "./elements.js";

export function showMeasured({ measured, checked, isMultiLabel }, actions) {
  offerPrecisions(measured?.promises ?? []);
  const go = (view, words) => el("button", { onclick: () => actions.go({ view }) }, words);
  if (!measured) {
    const words = checked ? ["Measuring…"] : ["How good is the model? ", go("check", "Check random inputs"), " to find out. About 100 will do."];
    return byId("measured").replaceChildren(el("p.advice", {}, words));
  }
  const { accuracy, checks, interval: [low, high], promises, left } = measured;
  const right = `${isMultiLabel ? "wholly right" : "right"} in ${count(checks)} ${checks === 1 ? "check" : "checks"}`;
  byId("measured").replaceChildren(
    el("div.figure", {}, el("strong", {}, percent(accuracy)), " ", el("span.quiet", {}, right), bar(accuracy)),
    el("p.quiet.remark", {}, `On all such inputs, expect ${Math.floor(100 * low)}% to ${Math.ceil(100 * high)}%. More checks narrow that.`),
    el("p", {}, `How many of the ${count(left)} left can it label for you, with no need to read them?`),
    el("ul.promises", {}, promises.map((promise) => el("li", {}, `At least ${percent(promise.precision)} right`, reach(promise, left)))),
    el("p.quiet", {}, "Such a promise holds 9 times in 10.", isMultiLabel && " It counts wrong labels, but not missing ones."),
    el("p.advice", {}, advice(measured, go)),
  );
}

function reach({ precision, inputs, lacking }, left) {
  function onclick() {
    byId("precision").value = precision;
    byId("formats").showPopover();
    byId("formats").querySelector("button").focus();
  }
  if (inputs) return el("button", { onclick, title: "Download these labels" }, `${count(inputs)} ${inputs === 1 ? "input" : "inputs"}`);
  if (!lacking) return el("span.quiet", {}, "none yet");
  return el("span.quiet", {}, lacking < left ? `check ${count(lacking)}+ more` : "too few to check");
}

function advice({ checksWanted, trend, promises, left }, go) {
  if (!left) return [el("b", {}, "You are done. "), "Every input is labelled or checked."];
  if (checksWanted) return ["Too early to judge. ", go("check", `Check ${count(checksWanted)} more`), "."];
  const ending = promises.some(({ inputs }) => inputs)
    ? "You are done once a number above is enough for you. Click it to download."
    : "The model's labels still need reading.";
  if (!trend) return [go("label", "Label more"), " to improve it. ", ending];
  const effect = `: your last ${count(trend.labels)} fixed ${count(trend.fixed)} of the checks and spoiled ${count(trend.spoiled)}. `;
  if (trend.isRising) return [go("label", "More labels still help"), effect, ending];
  return [el("b", {}, "More labels show no clear gain"), effect, go("check", "More checks"), " may raise the numbers. ", ending];
}

/** A choice that can no longer be kept stays chosen, so that the download refuses and does not quietly promise less. */
function offerPrecisions(promises) {
  const select = byId("precision");
  for (const option of select.options) option.disabled = option.value !== "";
  for (const { precision, inputs, lacking } of promises) {
    const option = [...select.options].find(({ value }) => value === `${precision}`) ?? select.appendChild(new Option("", precision));
    Object.assign(option, { text: `the surest ${count(inputs)}: ${percent(precision)} right`, disabled: lacking > 0 });
  }
}
