/** What a form holds, what has changed in it, and where its errors go. */

import { Refusal } from "./request.js";
import { make, toast } from "./widgets.js";

/** @typedef {Record<string, unknown>} Fields */

/**
 * The stored values that each form is being edited from.
 * @type {WeakMap<HTMLFormElement, Fields>}
 */
const bases = new WeakMap();

/**
 * A named fieldset is a list, a checkbox a boolean, an empty field null, and a local time becomes UTC.
 * @param {HTMLInputElement | HTMLFieldSetElement} field
 */
function valueOf(field) {
  if (field instanceof HTMLFieldSetElement) {
    const inputs = [...field.querySelectorAll("input")];
    const isChoice = inputs[0]?.type === "checkbox";
    const values = inputs.filter((input) => input.checked || !isChoice).map((input) => input.value);
    return isChoice ? values.sort() : values;
  }
  if (field.type === "checkbox") return field.checked;
  if (field.type === "password") return field.value;
  const text = field.value.trim();
  if (!text) return field.required ? text : null;
  if (field.type === "datetime-local") return new Date(text).toISOString();
  return field.inputMode === "numeric" ? Number(text) : text;
}

/**
 * @param {HTMLFormElement} form
 * @returns {Fields}
 */
export function fieldsOf(form) {
  const fields = /** @type {HTMLInputElement[]} */ ([...form.querySelectorAll("[name]")]);
  const given = fields.filter((field) => field.type !== "radio" || field.checked);
  return Object.fromEntries(given.map((field) => [field.name, valueOf(field)]));
}

/**
 * It starts as what the server sent, so call it before adding or removing a field. A save updates it.
 * @param {HTMLFormElement} form
 */
export function baseOf(form) {
  if (!bases.has(form)) {
    const original = /** @type {HTMLFormElement} */ (form.cloneNode(true));
    original.reset();
    bases.set(form, fieldsOf(original));
  }
  return /** @type {Fields} */ (bases.get(form));
}

/**
 * @param {Fields} base
 * @param {Fields} fields
 */
export function changedNames(base, fields) {
  /** @type {(a: unknown, b: unknown) => boolean} */
  const differ = (a, b) => (typeof a === "string" ? a !== b : JSON.stringify(a) !== JSON.stringify(b));
  return Object.keys(fields).filter((name) => differ(fields[name], base[name]));
}

/** @type {(fields: Fields, names: string[]) => Fields} */
export const pick = (fields, names) => Object.fromEntries(names.map((name) => [name, fields[name]]));

/** @param {HTMLFormElement} form */
export const isEdited = (form) => changedNames(baseOf(form), fieldsOf(form)).length > 0;

/**
 * Goes back to what the server last sent.
 * @param {HTMLFormElement} form
 */
export function resetForm(form) {
  bases.delete(form);
  form.reset();
}

/** @param {Element} within */
export function clearErrors(within) {
  within.querySelector(".error")?.replaceChildren();
  within.querySelectorAll(".field-error").forEach((note) => note.remove());
  within.querySelectorAll("[aria-invalid]").forEach((field) => field.removeAttribute("aria-invalid"));
}

/**
 * Puts the message under the field, where screen readers read it with the field.
 * @param {Element} field
 * @param {string} message
 */
export function markField(field, message) {
  const note = make("small", { className: "field-error" }, message);
  (field.closest("label") ?? field).after(note);
  field.ariaInvalid = "true";
  Object.assign(field, { ariaDescribedByElements: [note] });
  field.closest("details")?.setAttribute("open", "");
}

/** @param {unknown} value */
function quote(value) {
  if (typeof value === "boolean") return value ? "on" : "off";
  const text = [value ?? []].flat().join(", ");
  return text ? `“${text}”` : "empty";
}

/**
 * The API's messages are written for programmers, and name fields as JSON does.
 * @param {Refusal} error
 * @param {string} name
 * @param {string} reason
 */
function plainMessage(error, name, reason) {
  if (error.code === "edit_conflict") {
    return `Someone else changed this, and it is now ${quote(JSON.parse(reason))}. Nothing was saved. Save again to replace it with yours.`;
  }
  const message = error.message.replace(/^Send (.*) for the field named in details/, "Enter $1");
  return message.replace(`Give ${name} `, "Enter ").replaceAll(name, name.replaceAll("_", " "));
}

/**
 * Shows why a write failed: at each field that it names, else at the end of the form, else as a notice.
 * @param {HTMLElement} source
 * @param {unknown} error
 */
export function explain(source, error) {
  if (!(error instanceof Refusal)) throw error;
  const place = source.checkVisibility() && source.querySelector(".error");
  if (!place) return toast(error.message, "bad");
  for (const { field: path, reason } of error.details) {
    const name = path.replace(/^changes\./, "").split(".")[0] ?? "";
    const field = source.querySelector(`[name="${CSS.escape(name)}"], [data-field="${CSS.escape(name)}"]`);
    if (field && !field.ariaInvalid) markField(field, plainMessage(error, name, reason));
  }
  const first = source.querySelector("[aria-invalid]");
  if (first instanceof HTMLElement) (first.querySelector("input") ?? first).focus();
  else place.textContent = error.message;
}
