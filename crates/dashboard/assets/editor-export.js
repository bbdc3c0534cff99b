/** The Export dialog: starts an ordinary render and offers its file. */

import { Refusal, post, request } from "./request.js";
import { find, on } from "./widgets.js";

const POLL_MILLISECONDS = 1000;

/**
 * @param {string} route
 * @param {object} body
 * @returns {Promise<string>} Where its file is.
 */
async function render(route, body) {
  let job = await post(route, body);
  const read = async (path = "") => (await request(`${route}/${job.id}${path}`)).json();
  while (!job.finished_at) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    job = await read();
  }
  if (job.download) return job.download.url;
  throw new Refusal(0, { message: job.error ? (await read("/diagnostics")).message : "The render was cancelled." });
}

/**
 * @param {() => Promise<object | undefined>} prepare Gives what to render, or nothing if it has shown a fault instead.
 */
export function offerExport(prepare) {
  /** @type {HTMLDialogElement} */
  const dialog = find("#export");
  const clear = () => {
    find(".error", dialog).textContent = "";
    find("#exported").hidden = true;
  };
  dialog.addEventListener("close", clear);
  on("submit", "#export form", async (form, event) => {
    event.preventDefault();
    if (dialog.querySelector("[aria-busy]")) return;
    const button = find("button", form);
    const value = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (find(id)).value;
    const image = { format: value("#format"), width: Number(value("#width")), height: Number(value("#height")) };
    clear();
    button.ariaBusy = "true";
    try {
      const design = await prepare();
      if (!design) return;
      const input = { ...design, javascript: { mode: value("#scripts") || undefined } };
      const url = await (form.id === "export-pdf" ? render("/v1/pdf", input) : render("/v1/image", { ...input, image }));
      find("#exported a").setAttribute("href", url);
      find("#exported").hidden = false;
      // It may have been closed meanwhile, and the file has cost a credit.
      if (!dialog.open) dialog.showModal();
      find("#exported a").focus();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      const needsMode = error.code === "javascript_mode_required";
      find(".error", dialog).textContent = needsMode ? "Choose whether to run the design's script, then export again." : error.message;
      if (!dialog.open) dialog.showModal();
      if (needsMode) {
        find("#scripts-field").hidden = false;
        find("#scripts").focus();
      }
    } finally {
      button.ariaBusy = null;
    }
  });
}
