/** What the editor holds, how it differs from what is saved, and the draft that keeps the difference through a reload. */

import "./code-box.js";
import { changedNames, pick } from "./forms.js";
import { jsonProblem, parseJson } from "./json.js";
import { Refusal, post, savingInOrder } from "./request.js";
import { schemaForm } from "./schema-form.js";
import { find, toast } from "./widgets.js";

/** They make a version, and so are saved together. */
const CONTENT = ["source", "schema", "options"];
const FIELDS = /** @type {const} */ (["name", "slug", "source", "schema", "options", "brand_kit_id", "width", "height"]);
const DRAFT_DELAY_MILLISECONDS = 1000;

/** @typedef {Record<typeof FIELDS[number], string> & {data: unknown}} Edits As typed. */

/** @type {(id: string) => HTMLInputElement} */
export const field = (id) => find(`#${id}`);
const { template, settings } = parseJson(find("#editor").dataset.state ?? "");
export const templateId = template.id;
const draftKey = `edits ${templateId}`;
let draftTimer = 0;

export let form = schemaForm(null, {});
/** The version of the saved content that the editor shows, which need not be the latest. */
export let version = template.latest_version;
/** The stored values that the edits started from. If one has changed since, the server refuses to overwrite it. */
const base = { name: template.name, slug: template.slug, version, ...settings };

/** @param {string} text */
export const parseOptional = (text) => (text.trim() ? parseJson(text) : null);

/** @param {{source: string, schema: unknown, options: unknown}} content */
export function asTyped({ source, schema, options }) {
  const text = (/** @type {unknown} */ json) => (json === null ? "" : JSON.stringify(json, null, 2));
  return { source, schema: text(schema), options: text(options) };
}

/** @param {Partial<Edits>} edits */
export function show(edits) {
  for (const id of FIELDS) {
    if (edits[id] !== undefined) field(id).value = edits[id];
  }
  const schema = field("schema").value;
  form = schemaForm(jsonProblem(schema) ? null : parseOptional(schema), edits.data ?? form.read());
  find("#data").replaceChildren(form.element);
}

/** @returns {Edits} */
export function read() {
  const texts = /** @type {Edits} */ (Object.fromEntries(FIELDS.map((id) => [id, field(id).value])));
  return { ...texts, data: form.read() };
}

/** Throws what the server would, if anything that was typed cannot be read. */
export function requireReadable() {
  const inJson = ["schema", "options"].map((id) => ({ field: id, reason: jsonProblem(field(id).value) ?? "" }));
  const details = [...form.problems(), ...inJson.filter(({ reason }) => reason)];
  if (details.length) throw new Refusal(400, { message: "Correct the marked field.", details });
}

/** @param {Edits} edits */
export const hasNewContent = (edits) => changedNames(saved, pick(edits, CONTENT)).length > 0;

/**
 * The fields that differ from what is saved, and the names of their base values.
 * @param {Edits} edits
 */
function difference(edits) {
  const names = changedNames(saved, edits).filter((name) => !CONTENT.includes(name));
  return hasNewContent(edits) ? { names: [...names, ...CONTENT], baseNames: [...names, "version"] } : { names, baseNames: names };
}

/** @param {Edits} edits */
export const hasChanges = (edits) => difference(edits).names.length > 0;

function dropPendingDraft() {
  clearTimeout(draftTimer);
  draftTimer = 0;
}

function keepDraft() {
  dropPendingDraft();
  const edits = read();
  const { names, baseNames } = difference(edits);
  try {
    sessionStorage.removeItem(draftKey);
    if (names.length) sessionStorage.setItem(draftKey, JSON.stringify({ edits: pick(edits, names), base: pick(base, baseNames) }));
  } catch {
    // A draft too large for the browser's storage still has the warning on leaving.
  }
}

/** Storing a long source at every key would slow typing down. Leaving the page stores it at once. */
export function keepDraftSoon() {
  draftTimer ||= window.setTimeout(keepDraft, DRAFT_DELAY_MILLISECONDS);
}

export function dropDraft() {
  dropPendingDraft();
  sessionStorage.removeItem(draftKey);
}

/** Sends only what has changed. */
export const save = savingInOrder(async (/** @type {Edits} */ edits) => {
  const { names, baseNames } = difference(edits);
  if (!names.length) return;
  const values = {
    name: edits.name.trim() || null,
    slug: edits.slug.trim() || null,
    data: edits.data,
    brand_kit_id: edits.brand_kit_id || null,
    width: Number(edits.width),
    height: Number(edits.height),
  };
  const changes = pick(values, names.filter((name) => name in values));
  const content = hasNewContent(edits) ? { source: edits.source, schema: parseOptional(edits.schema), options: parseOptional(edits.options) } : undefined;
  try {
    const latest = await post(`/templates/${templateId}`, { changes: { ...changes, content }, base: pick(base, baseNames) });
    if (content) version = base.version = latest.version;
    else if (latest.version > version) toast(`Someone else has saved version ${latest.version}. Reload to see it.`);
    Object.assign(base, changes);
    saved = edits;
  } catch (error) {
    // Once the conflict has been shown, a second save replaces the other values.
    if (error instanceof Refusal && error.code === "edit_conflict") {
      for (const { field: name, reason } of error.details) base[name] = parseJson(reason);
    }
    throw error;
  }
});

show({ ...asTyped(template), ...settings, name: template.name ?? "", slug: template.slug ?? "", brand_kit_id: settings.brand_kit_id ?? "" });
/** As the fields hold it, which is with their order of keys. */
export let saved = read();
const draft = parseJson(sessionStorage.getItem(draftKey) ?? "null");
if (draft) {
  show(draft.edits);
  // What has been saved meanwhile needs no older base.
  Object.assign(base, pick(draft.base, difference(read()).baseNames.filter((name) => name in draft.base)));
  if (hasChanges(read())) toast("Your unsaved changes are back.");
}
addEventListener("pagehide", () => draftTimer && keepDraft());
/** A template that has never had data would open with every field marked as wrong. */
export const hasData = Boolean(draft) || Object.keys(settings.data ?? {}).length > 0;
