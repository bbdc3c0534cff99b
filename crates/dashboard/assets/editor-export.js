/** The Export dialog: starts an ordinary render and offers its file. */

import { field, hasNewContent, parseOptional, saved, templateId, version } from "./editor-edits.js";
import { isAboutData, showError } from "./editor-errors.js";
import { clearErrors } from "./forms.js";
import { Refusal, postOnce, request } from "./request.js";
import { find, on, whileBusy } from "./widgets.js";

/** @import { Edits } from "./editor-edits.js" */

const POLL_MILLISECONDS = 1000;
const SIDES = /** @type {const} */ (["width", "height"]);

/** @type {HTMLDialogElement} */
const dialog = find("#export");

/**
 * @param {string} route
 * @param {object} body
 * @returns {Promise<string>} The id of the job, once it has succeeded.
 */
async function render(route, body) {
  let job = await postOnce(route, body);
  const read = async (/** @type {string} */ url) => (await request(url)).json();
  while (!job.finished_at) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    // The job goes on whether or not this arrives, and giving up would invite a second one.
    job = await read(`${route}/${job.id}`).catch((error) => (error.status === 0 || error.status >= 500 ? job : Promise.reject(error)));
  }
  if (job.status === "succeeded") return job.id;
  const { message, assets = [] } = await read(`/renders/${job.id}/explanation`);
  const missing = assets.map((/** @type {{url: string, reason: string}} */ { url, reason }) => `${url}: ${reason}`);
  throw new Refusal(0, { message: [message, ...missing].join("\n") });
}

/**
 * An unsaved source goes inline: saving it unasked would change what the account's own code renders.
 * @param {Edits} edits
 * @param {boolean} isPdf
 */
function renderEdits(edits, isPdf) {
  const design = hasNewContent(edits) ? { ...parseOptional(edits.options), html: edits.source } : { template_id: templateId, version };
  const { pdf, image: savedImage, ...input } = design;
  const name = edits.name.trim();
  // The API takes only such names. The download link carries any other.
  const filename = /^\w[\w .-]{0,99}$/.test(name) ? name : undefined;
  Object.assign(input, { data: edits.data, brand_kit_id: edits.brand_kit_id || undefined, filename });
  if (field("scripts").value) input.javascript = { ...input.javascript, mode: field("scripts").value };
  if (isPdf) return render("/v1/pdf", { ...input, pdf });
  const format = field("format").value;
  const size = { width: Number(edits.width), height: Number(edits.height), device_scale_factor: Number(field("scale").value) };
  return render("/v1/image", { ...input, image: { ...savedImage, quality: format === savedImage?.format ? savedImage.quality : undefined, format, ...size } });
}

/** Marks a width or height that cannot be used, and says how large the file will be. */
export function checkSize() {
  const scale = Number(field("scale").value);
  for (const side of SIDES) {
    const { value, dataset } = field(side);
    const isUsable = /^\d+$/.test(value) && Number(value) >= Number(dataset.min) && Number(value) <= Number(dataset.max);
    field(side).setCustomValidity(isUsable ? "" : `Enter a whole number from ${dataset.min} to ${dataset.max}.`);
  }
  const isUsable = SIDES.every((side) => field(side).validity.valid);
  const isTooLarge = SIDES.some((side) => Number(field(side).value) * scale > Number(field(side).dataset.max));
  field("scale").setCustomValidity(isUsable && isTooLarge ? "The file can have 7680 × 4320 pixels at most." : "");
  if (isUsable) find("#pixels").textContent = SIDES.map((side) => Number(field(side).value) * scale).join(" × ");
  return isUsable;
}

function clear() {
  clearErrors(dialog);
  find("#exported").hidden = true;
}

/** @param {unknown} error */
function showFailure(error) {
  if (!(error instanceof Refusal) || isAboutData(error)) return showError(error);
  const needsMode = error.code === "javascript_mode_required";
  find(".error", dialog).textContent = needsMode ? "Choose whether to run the design's script, then export again." : error.message;
  if (!dialog.open) dialog.showModal();
  if (!needsMode) return;
  find("#scripts-field").hidden = false;
  find("#scripts").focus();
}

/** @param {() => Promise<Edits | undefined>} check Gives what to render, or nothing if it has shown a fault instead. */
export function offerExport(check) {
  dialog.addEventListener("close", () => {
    clear();
    // Out of sight, a size that cannot be used could not be corrected.
    for (const side of SIDES.filter((side) => !field(side).validity.valid)) {
      field(side).value = saved[side];
      field(side).dispatchEvent(new Event("input", { bubbles: true }));
    }
  });
  on("submit", "#export form", (form, event) => {
    event.preventDefault();
    if (dialog.querySelector("[aria-busy]")) return;
    whileBusy(find("button", form), async () => {
      clear();
      const edits = await check();
      if (!edits) return;
      try {
        const id = await renderEdits(edits, form.id === "export-pdf");
        const name = edits.name.trim();
        find("#exported a").setAttribute("href", `/renders/${id}/download${name && `?${new URLSearchParams({ name })}`}`);
        find("#exported").hidden = false;
        // It may have been closed meanwhile, and the file has cost a credit.
        if (!dialog.open) dialog.showModal();
        find("#exported a").focus();
      } catch (error) {
        showFailure(error);
      }
    });
  });
}
