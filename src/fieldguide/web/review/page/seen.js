// A press decides only about what had been on screen for a moment when the press began.

import { byId } from "./elements.js";

const MILLISECONDS_FOR_ONE = 200, MILLISECONDS_FOR_SEVERAL = 500;
const PHOTOS = ".stage img, .tile:not([hidden]) img";
let pressedAt = 0, changedAt = 0;

export const pressBegan = (time) => (pressedAt = time);
/** From now on, a press would save something else than before. */
export const screenChanged = () => (changedAt = performance.now());

export function wereSeen(inputs) {
  const haveLoaded = [...document.querySelectorAll(PHOTOS)].every((photo) => photo.complete);
  return haveLoaded && pressedAt - changedAt >= (inputs > 1 ? MILLISECONDS_FOR_SEVERAL : MILLISECONDS_FOR_ONE);
}

byId("view").addEventListener("load", (event) => event.target.matches(PHOTOS) && screenChanged(), true);
addEventListener("keydown", (event) => event.repeat || pressBegan(event.timeStamp), true);
addEventListener("pointerdown", (event) => pressBegan(event.timeStamp), true);
addEventListener("click", (event) => {
  if (event.detail > 1) pressBegan(-Infinity); // the rest of a double click, however slow
  if (event.detail === 0 && event.isTrusted) pressBegan(event.timeStamp); // from a screen reader, with no pointer
}, true);
