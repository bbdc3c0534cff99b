/** The fields for single values. What was typed is used as it is or marked as wrong, and never guessed at. */

import { CodeBox } from "./code-box.js";
import { jsonProblem, parseJson, parseNumber } from "./json.js";
import { make } from "./widgets.js";

/**
 * @typedef {object} Schema The keywords that shape a form. The server enforces the rest.
 * @property {string | string[]} [type]
 * @property {string} [title]
 * @property {string} [description]
 * @property {string} [format]
 * @property {string} [$ref]
 * @property {unknown} [default]
 * @property {unknown[]} [enum]
 * @property {number} [minLength]
 * @property {number} [maxLength]
 * @property {number} [maxItems]
 * @property {string[]} [required]
 * @property {Record<string, Schema>} [properties]
 * @property {Schema} [items]
 */

/**
 * @typedef {object} Field
 * @property {HTMLElement} element
 * @property {Schema} schema
 * @property {() => unknown} read Its value, an {@link Unread}, or `undefined` to leave it out of the data.
 * @property {HTMLElement} [control]
 * @property {() => string | undefined} [problem] Why what was typed cannot be read.
 * @property {() => [string, Field][]} [children]
 */

/**
 * @typedef {object} Context
 * @property {Schema} root What a `$ref` points into.
 * @property {string} label
 * @property {boolean} required
 * @property {number} depth
 */

/**
 * Stands in the data for text that cannot be read, so that a draft keeps it. It is never sent.
 * @typedef {{"\0unread": string}} Unread
 */
const UNREAD = "\0unread";

const MAX_SINGLE_LINE_LENGTH = 200;
const HAS_DECIMAL_COMMA = (0.5).toLocaleString().includes(",");
/** A number with each decimal mark. The groups are its sign, its whole part and its fraction. */
const WITH_POINT = /^(?:\+|(-))?(\d*|[1-9]\d{0,2}(?:[, '’]\d{3})+)(?:\.(\d*))?$/;
const WITH_COMMA = /^(?:\+|(-))?(\d*|[1-9]\d{0,2}(?:[. '’]\d{3})+)(?:,(\d*))?$/;

/**
 * @param {unknown} value
 * @returns {value is Unread}
 */
export const isUnread = (value) => typeof value === "object" && value !== null && UNREAD in value;

/**
 * @param {Schema} schema
 * @param {Context} context
 * @param {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement | CodeBox} control
 * @param {() => unknown} read Is called only if there is no `problem`.
 * @param {() => string | undefined} [problem]
 * @returns {Field}
 */
function labelled(schema, context, control, read, problem) {
  control.ariaRequired = String(context.required);
  const caption = make("span", { className: context.required ? "required" : "" }, context.label);
  const element = make("div", { className: "data-field" }, make("label", { className: "field" }, caption, control));
  if (schema.description) element.append(make("small", { className: "hint" }, schema.description));
  return { element, schema, control, problem, read: () => (problem?.() ? { [UNREAD]: control.value } : read()) };
}

/** @type {(schema: Schema, value: string | undefined, context: Context) => Field} */
export function textField(schema, value = "", context) {
  const isLong = (schema.maxLength ?? 0) > MAX_SINGLE_LINE_LENGTH || value.includes("\n");
  const properties = { value, dir: "auto", placeholder: typeof schema.default === "string" ? schema.default : "" };
  const control = isLong ? make("textarea", { ...properties, rows: 2 }) : make("input", { ...properties, type: "text" });
  const mayBeEmpty = context.required && !schema.minLength && !schema.format;
  return labelled(schema, context, control, () => (control.value || mayBeEmpty ? control.value : undefined));
}

/** @type {(schema: Schema, value: string | Unread | undefined, context: Context) => Field} */
export function dateField(schema, value = "", context) {
  const text = isUnread(value) ? value[UNREAD] : value;
  const control = make("input", { type: "date", min: "1000-01-01", max: "9999-12-31", value: text });
  // The control cannot show half a date from a draft, or a stored one that does not exist. It is then empty, but not blank.
  let isLost = value !== "" && !control.value;
  // Typing half a date changes no value, and so sends no event.
  control.addEventListener("keyup", ({ key }) => key === "Tab" || control.dispatchEvent(new Event("input", { bubbles: true })));
  control.addEventListener("input", () => (isLost = false));
  return labelled(schema, context, control, () => control.value || undefined, () => {
    if (isLost || control.validity.badInput) return "This date is incomplete or does not exist. Correct it, or delete it.";
    if (!control.validity.valid) return "Write the year with four digits.";
  });
}

/**
 * Each number that the text can mean, as JSON writes it.
 * @param {string} typed
 */
function readings(typed) {
  // In both of Arabic's sets of digits, a digit's value is the last four bits of its code.
  const text = typed.normalize("NFKC").trim().replace(/[٠-٩۰-۹]/g, (digit) => String(digit.charCodeAt(0) % 16));
  const found = [WITH_POINT, WITH_COMMA].map((form) => {
    const [, sign = "", whole = "", fraction = ""] = form.exec(text.replace("−", "-").replace("٫", ".").replaceAll("٬", " ")) ?? [];
    return whole || fraction ? `${sign}${whole.replace(/\D/g, "") || 0}${fraction && `.${fraction}`}` : "";
  });
  // To someone whose decimal mark is the point, 1.005 means one thing.
  const isClear = found[0] && !HAS_DECIMAL_COMMA && !text.includes(",");
  return [...new Set(found.slice(0, isClear ? 1 : 2))].filter(Boolean);
}

/**
 * A text field: a number field would drop the comma of 19,99 and follow the mouse wheel.
 * @type {(schema: Schema, value: unknown, context: Context) => Field}
 */
export function numberField(schema, value, context) {
  const stored = isUnread(value) ? undefined : JSON.stringify(value);
  const control = make("input", { className: "number", autocomplete: "off", value: isUnread(value) ? value[UNREAD] : (stored ?? "") });
  const meanings = () => {
    if (control.value === stored) return [stored];
    return readings(context.label.includes("%") ? control.value.replace(/\s*%\s*$/, "") : control.value);
  };
  const problem = () => {
    const [first, second] = meanings();
    if (control.value.trim() && !first) return "Write a number such as 1234.50, with no unit or other sign.";
    if (!second) return;
    const [whole, decimal] = first?.includes(".") ? [second, first] : [first, second];
    return `This could mean two things. Write ${whole} or ${decimal}${HAS_DECIMAL_COMMA ? "0" : ""}.`;
  };
  // Shows how it was read.
  control.addEventListener("change", () => {
    const [read = ""] = meanings();
    if (!problem() && readings(read).length === 1) control.value = read;
  });
  return labelled(schema, context, control, () => meanings().map(parseNumber)[0], problem);
}

/** @type {(schema: Schema, choices: unknown[], value: unknown, context: Context) => Field} */
export function choiceField(schema, choices, value, context) {
  const values = [...new Set([undefined, ...choices, value])];
  const labels = values.map((choice) => (choice === true ? "Yes" : choice === false ? "No" : String(choice ?? "")));
  const control = make("select", {}, ...labels.map((label) => make("option", {}, label)));
  control.selectedIndex = values.indexOf(value);
  return labelled(schema, context, control, () => values[control.selectedIndex]);
}

/** @type {(schema: Schema, value: unknown, context: Context) => Field} */
export function jsonField(schema, value, context) {
  const text = isUnread(value) ? value[UNREAD] : (JSON.stringify(value, null, 2) ?? "");
  // A long list can have hundreds of inner fields, which is too many for an editor each.
  const control = context.depth ? make("textarea", { className: "source", spellcheck: false, rows: 4 }) : new CodeBox();
  control.dataset.language = "json";
  control.value = text;
  const read = () => (control.value.trim() ? parseJson(control.value) : undefined);
  return labelled(schema, { ...context, label: `${context.label} (JSON)` }, control, read, () => jsonProblem(control.value));
}
