// What the checks show, in words that tell a person when they are done.

import { bar, byId, count, el, percent } from "./elements.js";

const rounded = (share) => `${Math.round(100 * share)}%`;

export function showMeasured({ measured, checked, isMultiLabel }, actions) {
  offerPrecisions(measured?.promises ?? []);
  const go = (view, words) => el("button", { onclick: () => actions.go({ view }) }, words);
  if (!measured) {
    const words = checked ? ["Measuring…"] : ["How good is the model? ", go("check", "Check random inputs"), " to find out. About 100 will do."];
    return byId("measured").replaceChildren(el("p.advice", {}, words));
  }
  const { accuracy, interval: [low, high], promises, left } = measured;
  byId("measured").replaceChildren(
    el("div.figure", {}, el("strong", {}, rounded(accuracy)), " ", el("span.quiet", {}, `${isMultiLabel ? "wholly right" : "right"} in your checks`), bar(accuracy)),
    el("p.quiet.remark", {}, `${count(checked)} checked. On all such inputs, expect ${rounded(low)} to ${rounded(high)}. More checks narrow that.`),
    el("p", {}, `How many of the ${count(left)} left can it label for you, with no need to read them?`),
    el("ul.promises", {}, promises.map((promise) => el("li", {}, `${rounded(promise.precision)} right`, reach(promise, left)))),
    el("p.advice", {}, advice(measured, go)),
  );
}

function reach({ inputs, lacking }, left) {
  if (inputs) return el("b", {}, `${percent(inputs / left)} (${count(inputs)})`);
  if (!lacking) return el("span.quiet", {}, "none yet");
  return el("span.quiet", {}, lacking < left ? `needs ${count(lacking)}+ more checks` : "too few left to check");
}

function advice({ checksWanted, trend, promises, left }, go) {
  if (!left) return [el("b", {}, "You are done. "), "Every input is labelled or checked."];
  if (checksWanted) return ["Too early to judge. ", go("check", `Check ${count(checksWanted)} more`), "."];
  const canPromise = promises.some(({ inputs }) => inputs), enough = canPromise ? " Stop as soon as a share above is enough for you." : "";
  if (!trend) return [go("label", "Label more"), " to improve it.", enough];
  const effect = `Your last ${count(trend.labels)} labels fixed ${count(trend.fixed)} of the checks and spoiled ${count(trend.spoiled)}.`;
  if (trend.isRising) return [go("label", "More labels still help."), ` ${effect}`, enough];
  return [
    el("b", {}, "More labels show no clear gain. "), effect,
    ...(canPromise ? [" You can stop and download. "] : [" Its labels still need reading. "]),
    go("check", "More checks"), " may raise the shares.",
  ];
}

/** A choice that can no longer be kept stays chosen, so that the download refuses and does not quietly promise less. */
function offerPrecisions(promises) {
  const select = byId("precision");
  if (!select.length) select.add(new Option("all, however unsure", ""));
  for (const { precision, lacking } of promises) {
    const option = [...select.options].find(({ value }) => value === `${precision}`) ?? select.appendChild(new Option(`only enough to be ${rounded(precision)} right`, precision));
    option.disabled = lacking > 0;
  }
}
