/** The template editor: its preview, and what its buttons do. */

import { dropDraft, field, hasChanges, hasData, keepDraftSoon, parseOptional, read, requireReadable, save, show, templateId, version } from "./editor-edits.js";
import { clearError, openTab, showError, showErrorQuietly } from "./editor-errors.js";
import { checkSize, offerExport } from "./editor-export.js";
import { offerHistory } from "./editor-history.js";
import { showTheme } from "./editor-theme.js";
import { jsonProblem } from "./json.js";
import { Refusal, post } from "./request.js";
import { sizeSheet } from "./sheets.js";
import { confirm, find, on } from "./widgets.js";

const TYPING_PAUSE_MILLISECONDS = 500;

/** @type {HTMLIFrameElement} */
const canvas = find(".canvas iframe");
let latestPreview = 0;
let typingTimer = 0;
let isUnsaved = false;
/** A preview that succeeds says nothing about why a save has failed. */
let hasSaveFailed = false;

/**
 * The new page covers the old one before that goes, so that the preview neither flashes nor loses its place.
 * @param {string} html
 */
function draw(html) {
  // Both the sandbox and the canvas's policy forbid scripts. The origin is ours only so that it can be scrolled from here.
  const page = Object.assign(document.createElement("iframe"), { title: "The document", sandbox: "allow-same-origin", srcdoc: html });
  page.addEventListener("load", () => {
    // It has none if a link in it was followed.
    const shown = canvas.contentDocument?.querySelector("iframe")?.contentDocument?.defaultView;
    if (shown) page.contentWindow?.scrollTo(shown.scrollX, shown.scrollY);
    while (page.previousElementSibling) page.previousElementSibling.remove();
  });
  canvas.contentDocument?.body.append(page);
}

/**
 * @param {boolean} isExplicit If false, an error does not interrupt typing.
 * @returns {Promise<ReturnType<typeof read> | undefined>} What it showed.
 */
async function preview(isExplicit) {
  clearTimeout(typingTimer);
  const sequence = ++latestPreview;
  try {
    requireReadable();
    const edits = read();
    const request = { source: edits.source, schema: parseOptional(edits.schema), data: edits.data, brand_kit_id: edits.brand_kit_id || null };
    const { html } = await post("/v1/templates/preview", request);
    if (sequence === latestPreview) {
      draw(html);
      showTheme(html);
      if (!hasSaveFailed) clearError();
      find("#freshness").textContent = "Up to date";
    }
    return edits;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (!find("#archived-kit").hidden) error.message = "The brand kit is archived. Restore it, or choose another.";
    if (sequence === latestPreview) find("#freshness").textContent = isExplicit ? "Out of date" : "Out of date. Preview to see why.";
    if (isExplicit) showError(error);
    else if (sequence === latestPreview) showErrorQuietly(error);
  }
}

/** Updates the saved state, the draft, the API example and the sheet from the fields. */
function updateDerivedState() {
  const edits = read();
  isUnsaved = hasChanges(edits);
  keepDraftSoon();
  find("#saved").textContent = isUnsaved ? "Unsaved changes" : `Saved, version ${version}`;
  find("#saved").classList.toggle("warn", isUnsaved);
  find("#discard").hidden = !isUnsaved;
  find("#archived-kit").hidden = !document.querySelector("#brand_kit_id [data-archived]:checked");
  showTheme();
  const request = { template_id: templateId, brand_kit_id: edits.brand_kit_id || undefined, data: edits.data };
  find("#request").textContent = JSON.stringify(request, null, 2).replaceAll("'", "\\u0027");
  if (checkSize()) sizeSheet(find(".sheet"), edits);
}

async function saveEdits() {
  const button = find("#save");
  if (button.ariaBusy || !checkSize()) return;
  button.ariaBusy = "true";
  try {
    requireReadable();
    await save(read());
    hasSaveFailed = false;
    clearError();
    if (!find("#history").hidden) await listVersions();
  } catch (error) {
    hasSaveFailed = true;
    showError(error);
  } finally {
    button.ariaBusy = null;
    updateDerivedState();
  }
}

const listVersions = offerHistory(saveEdits);
offerExport(() => preview(true));
updateDerivedState();
if (document.readyState === "complete") preview(hasData);
else addEventListener("load", () => preview(hasData));

on("input", "#editor, #export", () => {
  hasSaveFailed = false;
  updateDerivedState();
  clearTimeout(typingTimer);
  typingTimer = window.setTimeout(() => preview(false), TYPING_PAUSE_MILLISECONDS);
});
on("change", "#schema", () => jsonProblem(field("schema").value) || show({}));
on("click", "[role=tab]", (tab) => openTab(tab.getAttribute("aria-controls") ?? ""));
on("click", "#preview", () => preview(true));
on("click", "#save", saveEdits);
on("click", "#discard", async () => {
  const question = { title: "Discard your changes?", text: "The template goes back to how it was last saved.", label: "Discard" };
  if (!(await confirm({ ...question, isDangerous: true }))) return;
  dropDraft();
  isUnsaved = false;
  location.reload();
});
addEventListener("keydown", (event) => {
  if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  if (!event.repeat) saveEdits();
});
addEventListener("beforeunload", (event) => {
  if (isUnsaved) event.preventDefault();
});
