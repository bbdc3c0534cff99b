/** The template editor: its fields, the preview, saving, and keeping unsaved edits. */

import { offerExport } from "./editor-export.js";
import { showTheme } from "./editor-theme.js";
import { parseJson } from "./json.js";
import { Refusal, post } from "./request.js";
import { schemaForm } from "./schema-form.js";
import { sizeSheet } from "./sheets.js";
import { confirm, find, on, toast } from "./widgets.js";

const FIELDS = /** @type {const} */ (["name", "source", "schema", "kit", "width", "height"]);
const TYPING_PAUSE_MILLISECONDS = 500;

/** @typedef {Record<typeof FIELDS[number], string> & {data: unknown, version: number}} Edits */

/** @type {(id: string) => HTMLInputElement} */
const field = (id) => find(`#${id}`);
const { template, settings } = parseJson(find("#editor").dataset.state ?? "");
const draftKey = `draft-${template.id}`;
/** @type {HTMLIFrameElement} */
const canvas = find(".canvas iframe");

let form = schemaForm(null, {});
let version = 0;
let latestPreview = 0;
let typingTimer = 0;
let isChanged = false;

/** @param {Edits} edits */
function show(edits) {
  for (const id of FIELDS) field(id).value = edits[id];
  // The kit may have been archived since.
  field("kit").value ||= "";
  version = edits.version;
  showForm(edits.data);
}

/** @returns {Edits} */
function read() {
  const texts = /** @type {Record<typeof FIELDS[number], string>} */ (Object.fromEntries(FIELDS.map((id) => [id, field(id).value])));
  return { ...texts, data: form.read(), version };
}

/** @param {string} text */
function parseSchema(text) {
  try {
    return text.trim() ? parseJson(text) : null;
  } catch (error) {
    throw new Error(`The schema is not valid JSON: ${Object(error).message}`, { cause: error });
  }
}

/** @param {unknown} data */
function showForm(data) {
  form = schemaForm(ignoreErrors(() => parseSchema(field("schema").value)) ?? null, data);
  find("#data").replaceChildren(form.element);
}

/**
 * For reading text that is still being typed.
 * @template T
 * @param {() => T} action
 */
function ignoreErrors(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/** @param {string} id */
function openTab(id) {
  for (const tab of document.querySelectorAll("[role=tab]")) {
    const panel = find(`#${tab.getAttribute("aria-controls")}`);
    panel.hidden = panel.id !== id;
    tab.ariaSelected = String(!panel.hidden);
  }
}

/** @param {unknown} [error] Without one, what was shown is cleared. */
function showError(error) {
  const details = error instanceof Refusal ? error.details : [];
  const inData = details.filter((detail) => detail.field.startsWith("data"));
  const others = details.filter((detail) => !inData.includes(detail));
  const places = others.map(({ field, reason, line, column }) => `${line ? `Line ${line}, column ${column}` : field}: ${reason}.`);
  const isSignedOut = error instanceof Refusal && (error.status === 401 || error.code === "csrf_rejected");
  const message = isSignedOut ? "Your session has ended. Reload to sign in again; your edits are kept." : Object(error).message;
  find("#fault").textContent = [message, ...places].join(" ").trim();
  if (error) {
    /** @type {HTMLDialogElement} */ (find("#export")).close();
    find("#fault").scrollIntoView({ block: "nearest" });
  }
  if (inData.length) openTab("data");
  form.showErrors(inData);
  if (others[0]?.line && Object(error).code !== "template_missing_data") selectLine(others[0].line);
}

/** @param {number} line */
function selectLine(line) {
  const source = field("source");
  const lines = source.value.split("\n");
  const end = lines.slice(0, line).join("\n").length;
  openTab("code");
  source.focus();
  source.setSelectionRange(end - (lines[line - 1]?.length ?? 0), end);
  source.scrollTop = (source.scrollHeight * (line - 4)) / lines.length;
}

/**
 * @param {boolean} isExplicit If false, an error is not shown, so that it does not interrupt typing.
 * @returns {Promise<Edits | undefined>} What it showed.
 */
async function preview(isExplicit) {
  clearTimeout(typingTimer);
  const sequence = ++latestPreview;
  try {
    const edits = read();
    const request = { source: edits.source, schema: parseSchema(edits.schema), data: edits.data, brand_kit_id: edits.kit || null };
    const { html } = await post("/v1/templates/preview", request);
    if (sequence === latestPreview) {
      draw(html);
      showTheme(html);
      showError();
      find("#freshness").textContent = "Up to date";
    }
    return edits;
  } catch (error) {
    if (sequence === latestPreview) find("#freshness").textContent = isExplicit ? "Out of date" : "Out of date. Preview to see why.";
    if (isExplicit) showError(error);
  }
}

/**
 * The new page covers the old one before that goes, so that the preview does not flash.
 * @param {string} html
 */
function draw(html) {
  const page = Object.assign(document.createElement("iframe"), { title: "The document", sandbox: "", srcdoc: html });
  page.addEventListener("load", () => {
    while (page.previousElementSibling) page.previousElementSibling.remove();
  });
  canvas.contentDocument?.body.append(page);
}

/** Updates the saved state, the draft, the API example and the sheet from the fields. */
function updateDerivedState() {
  const edits = ignoreErrors(read);
  isChanged = JSON.stringify(edits) !== JSON.stringify(saved);
  find("#saved").textContent = isChanged ? "Unsaved changes" : `Saved, version ${version}`;
  find("#saved").classList.toggle("warn", isChanged);
  find("#discard").hidden = !isChanged;
  showTheme();
  if (!edits) return;
  // A draft too large for the browser's storage still has the warning on leaving.
  ignoreErrors(() => (isChanged ? sessionStorage.setItem(draftKey, JSON.stringify(edits)) : sessionStorage.removeItem(draftKey)));
  const request = { template_id: template.id, brand_kit_id: edits.kit || undefined, data: edits.data };
  find("#request").textContent = JSON.stringify(request, null, 2).replaceAll("'", "\\u0027");
  sizeSheet(find(".sheet"), sizeOf(edits));
}

/** @param {Edits} edits */
function sizeOf(edits) {
  const isUsable = field("width").validity.valid && field("height").validity.valid;
  const { width, height } = isUsable ? edits : saved;
  return { width: Number(width), height: Number(height) };
}

/** @param {Edits} edits */
const hasNewContent = (edits) => edits.source !== saved.source || edits.schema !== saved.schema;

async function save() {
  const button = find("#save");
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  try {
    const edits = read();
    ({ version } = await post(`/templates/${template.id}`, {
      name: edits.name.trim() || null,
      content: hasNewContent(edits) ? { source: edits.source, schema: parseSchema(edits.schema) } : null,
      base_version: version,
      settings: { data: edits.data, brand_kit_id: edits.kit || null, ...sizeOf(edits) },
    }));
    saved = { ...edits, version };
    showError();
    updateDerivedState();
  } catch (error) {
    showError(error);
  } finally {
    button.ariaBusy = null;
  }
}

/** An unsaved source goes inline: saving it unasked would change what the account's own code renders. */
async function prepareExport() {
  const edits = await preview(true);
  if (!edits) return;
  const design = hasNewContent(edits) ? { html: edits.source } : { template_id: template.id, version };
  const filename = edits.name.normalize("NFKD").replace(/[^\w .-]/g, "").slice(0, 100).trim() || undefined;
  return { ...design, data: edits.data, brand_kit_id: edits.kit || undefined, filename };
}

show({
  name: template.name ?? "",
  source: template.source,
  schema: template.schema === null ? "" : JSON.stringify(template.schema, null, 2),
  kit: settings.brand_kit_id ?? "",
  width: settings.width,
  height: settings.height,
  data: settings.data,
  version: template.latest_version,
});
// As the fields hold it, which is with their line breaks and their order of keys.
let saved = read();
const draft = sessionStorage.getItem(draftKey);
if (draft) {
  show(parseJson(draft));
  toast("Your unsaved changes are back.");
}
updateDerivedState();
offerExport(prepareExport);
// A template that has never had data would open with every field marked as wrong.
const hasData = Boolean(draft) || Object.keys(settings.data ?? {}).length > 0;
if (document.readyState === "complete") preview(hasData);
else addEventListener("load", () => preview(hasData));

on("input", "#editor, #export", () => {
  updateDerivedState();
  clearTimeout(typingTimer);
  typingTimer = window.setTimeout(() => preview(false), TYPING_PAUSE_MILLISECONDS);
});
on("change", "#schema", () => ignoreErrors(() => showForm(form.read())));
on("click", "[role=tab]", (tab) => openTab(tab.getAttribute("aria-controls") ?? ""));
on("click", "#preview", () => preview(true));
on("click", "#save", save);
on("click", "#discard", async () => {
  const question = { title: "Discard your changes?", text: "The template goes back to how it was last saved.", label: "Discard" };
  if (!(await confirm({ ...question, isDangerous: true }))) return;
  sessionStorage.removeItem(draftKey);
  isChanged = false;
  location.reload();
});
addEventListener("keydown", (event) => {
  if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  save();
});
addEventListener("beforeunload", (event) => {
  if (isChanged) event.preventDefault();
});
