/** The brand-kit page: a kit's list of colours, and samples of its fonts. */

import { baseOf } from "./forms.js";
import { request } from "./request.js";
import { find, make, on } from "./widgets.js";

const FIRST_COLOUR = "#1f3d7a";
const MAX_COLOURS = 16;

/** @param {HTMLElement} sample */
async function showFont(sample) {
  const url = sample.dataset.font ?? "";
  const family = url.split("/").at(-1) ?? "";
  sample.style.fontFamily = family;
  try {
    document.fonts.add(await new FontFace(family, await (await request(url)).arrayBuffer()).load());
  } catch {
    sample.textContent = "Unreadable";
  }
}

function showFonts() {
  for (const sample of document.querySelectorAll("[data-font]:not([style])")) showFont(/** @type {HTMLElement} */ (sample));
}

on("click", "[data-add-colour], [data-remove-colour]", (button) => {
  const form = /** @type {HTMLFormElement} */ (button.closest("form"));
  baseOf(form);
  const list = find(".colours", form);
  const colours = [...list.querySelectorAll("input")];
  if (button.matches("[data-remove-colour]")) return colours.at(-1)?.remove();
  const value = colours.at(-1)?.value ?? FIRST_COLOUR;
  if (colours.length < MAX_COLOURS) list.append(make("input", { type: "color", value, ariaLabel: `Colour ${colours.length + 1}` }));
});

showFonts();
addEventListener("refreshed", showFonts);
