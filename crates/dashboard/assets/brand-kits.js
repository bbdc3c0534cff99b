/** The brand-kit page: its one dialog, and samples of the fonts. */

import { clearErrors, explain, finish } from "./actions.js";
import { post, request } from "./request.js";
import { find, on, showDialog } from "./widgets.js";

const FIRST_COLOUR = "#1f3d7a";
const MAX_COLOURS = 16;
let saveTo = "";

/** @returns {string[]} */
const colours = () => [...find("#colours").querySelectorAll("input")].map((input) => input.value);

/** @param {string[]} values */
function showColours(values) {
  const picker = (/** @type {string} */ value, /** @type {number} */ index) =>
    Object.assign(document.createElement("input"), { type: "color", value, ariaLabel: `Colour ${index + 1}` });
  find("#colours").replaceChildren(...values.slice(0, MAX_COLOURS).map(picker));
}

/** @type {(name: string) => HTMLInputElement} */
const field = (name) => find(`#kit [name=${name}]`);

/** A font that does not load is reported here, rather than go missing from an invoice. */
function showFonts() {
  document.querySelectorAll("[data-font]").forEach(async (sample, index) => {
    if (!(sample instanceof HTMLElement)) return;
    try {
      const file = await request(sample.dataset.font ?? "");
      document.fonts.add(await new FontFace(`sample-${index}`, await file.arrayBuffer()).load());
      sample.style.fontFamily = `sample-${index}`;
    } catch {
      sample.textContent = "Unreadable";
    }
  });
}

on("click", "[data-edit-kit]", ({ dataset }) => {
  saveTo = dataset.editKit ?? "";
  field("name").value = dataset.name ?? "";
  field("tone_guidance").value = dataset.tone ?? "";
  showColours((dataset.colours ?? FIRST_COLOUR).split(" ").filter(Boolean));
  clearErrors(find("#kit"));
  showDialog(find("#kit"));
});
on("click", "#add-colour", () => showColours([...colours(), colours().at(-1) ?? FIRST_COLOUR]));
on("click", "#remove-colour", () => showColours(colours().slice(0, -1)));

on("submit", "#kit form", async (form, event) => {
  event.preventDefault();
  const button = find(".primary", form);
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  const kit = { name: field("name").value.trim(), colours: colours(), tone_guidance: field("tone_guidance").value.trim() || null };
  try {
    const done = await post(saveTo, kit);
    form.closest("dialog")?.close();
    await finish({ ...done, location: "/brand-kits" });
  } catch (error) {
    explain(form, error);
  } finally {
    button.ariaBusy = null;
  }
});

showFonts();
