/** Builds a form from a JSON Schema. What a form can't express is edited as JSON, so no data is out of reach. */

import { isNumber, parseJson, parseNumber } from "./json.js";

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
 * @property {() => unknown} read Its value, or `undefined` to leave it out of the data.
 * @property {(key: string) => Field | undefined} [child]
 */

/**
 * @typedef {object} Context
 * @property {Schema} root What a `$ref` points into.
 * @property {string} label
 * @property {boolean} required
 * @property {number} depth
 */

/** Stops a schema that refers to itself. */
const MAX_DEPTH = 6;
const MAX_SINGLE_LINE_LENGTH = 200;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @param {string} pointer Anything, followed by a JSON Pointer. */
function pointerKeys(pointer) {
  const keys = pointer.split("/").slice(1);
  return keys.map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !isNumber(value);
}

/**
 * @param {Schema} schema
 * @param {Schema} root
 * @returns {Schema}
 */
function resolve(schema, root) {
  if (!isObject(schema)) return {};
  if (typeof schema.$ref !== "string") return schema;
  /** @type {unknown} */
  let target = root;
  for (const key of pointerKeys(schema.$ref)) target = isObject(target) ? target[key] : undefined;
  return isObject(target) ? { ...target, ...schema } : {};
}

/**
 * @param {Schema} schema
 * @param {Context} context
 * @param {HTMLElement} control
 * @param {() => unknown} read
 * @returns {Field}
 */
function labelled(schema, context, control, read) {
  control.ariaRequired = String(context.required);
  const caption = make("span", { className: context.required ? "required" : "" }, context.label);
  const element = make("div", { className: "data-field" }, make("label", { className: "field" }, caption, control));
  if (schema.description) element.append(make("small", { className: "hint" }, schema.description));
  return { element, read };
}

/** @type {(schema: Schema, value: string | undefined, context: Context) => Field} */
function textField(schema, value = "", context) {
  const isDate = schema.format === "date" && /^(\d{4}-\d\d-\d\d)?$/.test(value);
  const isLong = (schema.maxLength ?? 0) > MAX_SINGLE_LINE_LENGTH || value.includes("\n");
  const control = isLong ? make("textarea", { value, rows: 2 }) : make("input", { type: isDate ? "date" : "text", value });
  const mayBeEmpty = context.required && !schema.minLength && !schema.format;
  return labelled(schema, context, control, () => (control.value || mayBeEmpty ? control.value : undefined));
}

/** @type {(schema: Schema, value: unknown, context: Context) => Field} */
function numberField(schema, value, context) {
  const control = make("input", { type: "number", step: "any", value: JSON.stringify(value) ?? "" });
  // A typo is sent as null, which is refused by name. Left out, it would make a tax of nothing.
  const blank = () => (control.validity.badInput ? null : undefined);
  return labelled(schema, context, control, () => (control.value ? parseNumber(control.value) : blank()));
}

/** @type {(schema: Schema, choices: unknown[], value: unknown, context: Context) => Field} */
function choiceField(schema, choices, value, context) {
  const values = [...new Set([undefined, ...choices, value])];
  const labels = values.map((choice) => (choice === true ? "Yes" : choice === false ? "No" : String(choice ?? "")));
  const control = make("select", {}, ...labels.map((label) => make("option", {}, label)));
  control.selectedIndex = values.indexOf(value);
  return labelled(schema, context, control, () => values[control.selectedIndex]);
}

/** @type {(schema: Schema, value: unknown, context: Context) => Field} */
function jsonField(schema, value, context) {
  const text = JSON.stringify(value, null, 2) ?? "";
  const control = make("textarea", { className: "source", spellcheck: false, value: text, rows: context.depth ? 4 : 18 });
  return labelled(schema, { ...context, label: `${context.label} (JSON)` }, control, () => {
    try {
      return control.value.trim() ? parseJson(control.value) : undefined;
    } catch (error) {
      throw new Error(`${context.label} is not valid JSON: ${/** @type {Error} */ (error).message}`, { cause: error });
    }
  });
}

/** @type {(schema: Schema, value: Record<string, unknown> | undefined, context: Context) => Field} */
function objectField(schema, value = {}, context) {
  // Data that the schema doesn't list gets a field too, or it could be neither seen nor removed.
  const keys = new Set([...Object.keys(schema.properties ?? {}), ...Object.keys(value)]);
  const fields = new Map(
    [...keys].map((key) => {
      const label = key.charAt(0).toUpperCase() + key.slice(1).replaceAll("_", " ");
      const inner = { ...context, label, required: schema.required?.includes(key) ?? false, depth: context.depth + 1 };
      return [key, buildField(schema.properties?.[key] ?? {}, Object.hasOwn(value, key) ? value[key] : undefined, inner)];
    }),
  );
  const element = make("fieldset", { className: "data-group" }, make("legend", {}, context.label));
  element.append(...[...fields.values()].map((field) => field.element));
  const read = () => {
    const entries = [...fields].map(([key, field]) => [key, field.read()]).filter((entry) => entry[1] !== undefined);
    return context.required || entries.some((entry) => entry[1] !== "") ? Object.fromEntries(entries) : undefined;
  };
  return { element, read, child: (key) => fields.get(key) };
}

/** @type {(schema: Schema, value: unknown[] | undefined, context: Context) => Field} */
function listField(schema, value, context) {
  /** @type {Field[]} */
  const rows = [];
  const list = make("ol", {});
  const add = make("button", { type: "button", className: "small" }, "Add row");
  const changed = () => {
    add.disabled = rows.length >= (schema.maxItems ?? Infinity);
    list.dispatchEvent(new Event("input", { bubbles: true }));
  };
  /** @param {unknown} item */
  const append = (item) => {
    const row = buildField(schema.items ?? {}, item, { ...context, label: "Row", required: true, depth: context.depth + 1 });
    const remove = make("button", { type: "button", className: "small quiet" }, "Remove row");
    const entry = make("li", {}, row.element, remove);
    remove.addEventListener("click", () => {
      rows.splice(rows.indexOf(row), 1);
      entry.remove();
      changed();
      add.focus();
    });
    rows.push(row);
    list.append(entry);
    return entry;
  };
  add.addEventListener("click", () => {
    focusInside(append(defaults(schema.items ?? {}, context.root)));
    changed();
  });
  value?.forEach(append);
  changed();
  return {
    element: make("fieldset", { className: "data-list" }, make("legend", {}, context.label), list, add),
    read: () => (context.required || value || rows.length ? rows.map((row) => row.read() ?? null) : undefined),
    child: (key) => rows[Number(key)],
  };
}

/** @type {(schema: Schema, root: Schema) => unknown} */
function defaults(schema, root) {
  const { default: given, properties } = resolve(schema, root);
  if (given !== undefined || !properties) return given;
  return Object.fromEntries(Object.entries(properties).map(([key, inner]) => [key, resolve(inner, root).default]));
}

/** @type {(schema: Schema, value: unknown, context: Context) => Field} */
function buildField(reference, value, outer) {
  const schema = resolve(reference, outer.root);
  const context = { ...outer, label: schema.title ?? outer.label };
  const type = [schema.type].flat().find((name) => name !== "null");
  const absent = value === undefined;
  if (schema.enum?.every((choice) => typeof choice !== "object")) return choiceField(schema, schema.enum, value, context);
  if (type === "boolean") return choiceField(schema, [true, false], value, context);
  if (type === "string" && (absent || typeof value === "string")) return textField(schema, value, context);
  if ((type === "number" || type === "integer") && (absent || isNumber(value))) {
    return numberField(schema, value, context);
  }
  if (context.depth < MAX_DEPTH && schema.properties && (absent || isObject(value))) return objectField(schema, value, context);
  if (context.depth < MAX_DEPTH && schema.items && (absent || Array.isArray(value))) return listField(schema, value, context);
  return jsonField(schema, value, context);
}

/** @param {Element} element */
function focusInside(element) {
  /** @type {HTMLElement | null} */ (element.querySelector("input, textarea, select, button"))?.focus();
}

/**
 * @param {Schema | null} schema
 * @param {unknown} data
 */
export function schemaForm(schema, data) {
  const root = schema ?? {};
  const form = buildField(root, data, { root, label: "Data", required: true, depth: 0 });
  return {
    element: form.element,
    read: () => form.read() ?? {},
    /**
     * Shows each reason beside its field, in place of those shown before, and goes to the first.
     * @param {{field: string, reason: string}[]} details
     */
    showErrors(details) {
      form.element.querySelectorAll(".data-fault").forEach((note) => note.remove());
      form.element.querySelectorAll("[aria-invalid]").forEach((control) => control.removeAttribute("aria-invalid"));
      const fields = details.map(({ field: pointer, reason }) => {
        const field = pointerKeys(pointer).reduce((outer, key) => outer.child?.(key) ?? outer, form);
        field.element.append(make("small", { className: "data-fault" }, reason === "missing field" ? "Fill this in" : reason));
        field.element.querySelector(":scope > label > :last-child")?.setAttribute("aria-invalid", "true");
        return field;
      });
      if (fields[0]) focusInside(fields[0].element);
    },
  };
}
