// One input as large as the window: a whole text, or a photo that a click brings closer still.

import { byId, wholeInput } from "./elements.js";

const dialog = byId("viewer");

export function showEnlarged(kind, item) {
  byId("enlarged").replaceChildren(wholeInput(kind, item, "full"));
  dialog.showModal();
  const stage = dialog.querySelector(".stage"), photo = stage.querySelector("img");
  stage.focus();
  photo?.addEventListener("click", ({ offsetX, offsetY }) => {
    const scale = photo.style.width ? 1 : Math.max(2, photo.naturalWidth / photo.width, photo.naturalHeight / photo.height);
    photo.style.width = photo.style.height = scale > 1 ? `${100 * scale}%` : "";
    stage.scrollTo(offsetX * (scale - 1), offsetY * (scale - 1));
  });
}

byId("close").onclick = () => dialog.close();
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
dialog.addEventListener("keydown", (event) => event.key.toLowerCase() === "z" && !event.repeat && dialog.close());
dialog.addEventListener("close", () => dialog.open || byId("enlarged").replaceChildren());
