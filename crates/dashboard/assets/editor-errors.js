/** Shows the editor's errors where they can be corrected. */

import { field, form } from "./editor-edits.js";
import { clearErrors, markField } from "./forms.js";
import { Refusal } from "./request.js";
import { find } from "./widgets.js";

/** @typedef {Refusal["details"][number]} Detail */

/** A filter that refuses its locale or currency is reported at its line, though the value comes from this field of the data. */
const FILTER_ARGUMENTS = [
  { key: "locale", sign: /^locale must/, reason: "Write a language, and a country if you wish, such as da or en-GB." },
  { key: "currency", sign: /ISO 4217/, reason: "There is no such currency. Write a code such as USD or EUR." },
];
/** @type {Record<string, string>} */
const CONFLICT_LABELS = { version: "source", brand_kit_id: "brand kit" };

/** @param {string} id */
export function openTab(id) {
  for (const tab of document.querySelectorAll("[role=tab]")) {
    const panel = find(`#${tab.getAttribute("aria-controls")}`);
    panel.hidden = panel.id !== id;
    tab.ariaSelected = String(!panel.hidden);
  }
}

/** @param {Refusal} error */
function detailsOf(error) {
  const isFromFilter = error.code === "template_invalid_filter_input";
  return error.details.map((detail) => {
    const argument = isFromFilter && FILTER_ARGUMENTS.find(({ key, sign }) => sign.test(detail.reason) && form.has(key));
    return /** @type {Detail} */ (argument ? { field: `data/${argument.key}`, reason: argument.reason } : detail);
  });
}

/** @param {Detail} detail */
const isInData = (detail) => /^data(\/|$)/.test(detail.field);

/** @param {Refusal} error */
export const isAboutData = (error) => detailsOf(error).some(isInData);

/**
 * For an error that came up during typing: marks what is wrong in the data, but not what is yet to be filled in.
 * @param {Refusal} error
 */
export function showErrorQuietly(error) {
  form.showErrors(detailsOf(error).filter((detail) => isInData(detail) && detail.reason !== "missing field"));
}

export function clearError() {
  clearErrors(find("#editor"));
}

/** @param {unknown} error */
export function showError(error) {
  if (!(error instanceof Refusal)) throw error;
  clearError();
  /** @type {HTMLDialogElement} */ (find("#export")).close();
  if (error.code === "edit_conflict") {
    const what = new Intl.ListFormat("en").format(error.details.map(({ field }) => CONFLICT_LABELS[field] ?? field));
    find("#fault").textContent = `Someone else changed this template's ${what} after you opened it, so nothing was saved. ` +
      "Save again to replace theirs, or Discard to see it.";
    return;
  }
  const details = detailsOf(error);
  const others = details.filter((detail) => !isInData(detail));
  const lines = others.filter(({ line }) => line).map(({ reason, line, column }) => `Line ${line}, column ${column}: ${reason}.`);
  find("#fault").textContent = details.length > others.length ? "Correct the marked field." : [error.message, ...lines].join(" ");
  form.showErrors(details.filter(isInData));
  for (const { field: path, reason, line } of others) {
    const id = /^(?:changes\.|content\.)*(name|slug|schema|options|brand_kit_id)\b/.exec(path)?.[1];
    if (id && !line) markField(field(id), reason === "invalid value" ? error.message : reason);
  }
  const first = find("#editor").querySelector("[aria-invalid]");
  const [{ field: path = "", line = 0 } = {}] = others;
  if (first instanceof HTMLElement) {
    const panel = first.closest("[role=tabpanel]");
    if (panel) openTab(panel.id);
    first.focus({ preventScroll: true });
    first.scrollIntoView({ block: "center" });
  } else if (line && path === "source" && error.code !== "template_missing_data") {
    openTab("code");
    /** @type {import("./code-box.js").CodeBox} */ (find("#source")).selectLine(line);
  }
}
