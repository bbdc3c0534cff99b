/** Builds a form from a JSON Schema. What a form can't express is edited as JSON, so no data is out of reach. */

import { clearErrors, markField } from "./forms.js";
import { isNumber } from "./json.js";
import { choiceField, dateField, isUnread, jsonField, numberField, textField } from "./schema-fields.js";
import { find, make } from "./widgets.js";

/** @import { Context, Field, Schema } from "./schema-fields.js" */

/** Stops a schema that refers to itself. */
const MAX_DEPTH = 6;
const MIN_ROWS_TO_COLLAPSE = 4;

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
  return typeof value === "object" && value !== null && !Array.isArray(value) && !isNumber(value) && !isUnread(value);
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
 * "10%" in `discount` moves to `discount_percent`, where there is such a field.
 * @param {Field} amount
 * @param {Field} [percentage]
 */
function sendPercentages({ control: from }, percentage) {
  const to = percentage?.control;
  if (!(from instanceof HTMLInputElement && to instanceof HTMLInputElement)) return;
  from.addEventListener("change", () => {
    if (!from.value.trim().endsWith("%")) return;
    to.value = from.value.replace("%", "").trim();
    from.value = "";
    to.dispatchEvent(new Event("input", { bubbles: true }));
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
  for (const [key, field] of fields) sendPercentages(field, fields.get(`${key}_percent`));
  const read = () => {
    const entries = [...fields].map(([key, field]) => [key, field.read()]).filter((entry) => entry[1] !== undefined);
    return context.required || entries.some((entry) => entry[1] !== "") ? Object.fromEntries(entries) : undefined;
  };
  return { element, schema, read, children: () => [...fields] };
}

/**
 * @param {"up" | "down"} way
 * @param {(button: HTMLElement) => void} move
 */
function moveButton(way, move) {
  const button = make("button", { type: "button", className: "small quiet square repeatable", ariaLabel: `Move row ${way}`, title: `Move ${way}` });
  const icon = /** @type {SVGElement} */ (find(".icon").cloneNode(true));
  find("use", icon).setAttribute("href", `#i-${way}`);
  button.append(icon);
  button.addEventListener("click", () => move(button));
  return button;
}

/** @type {(schema: Schema, value: unknown[] | undefined, context: Context) => Field} */
function listField(schema, value, context) {
  /** @type {WeakMap<Element, Field>} */
  const fields = new WeakMap();
  const list = make("ol", {});
  const rows = () => [...list.children].flatMap((entry) => fields.get(entry) ?? []);
  const add = make("button", { type: "button", className: "small repeatable" }, "Add row");
  const collapse = make("button", { type: "button", className: "small" }, "Collapse rows");
  const changed = () => {
    add.disabled = list.children.length >= (schema.maxItems ?? Infinity);
    collapse.hidden = list.children.length < MIN_ROWS_TO_COLLAPSE && !list.matches(".collapsed");
    list.dispatchEvent(new Event("input", { bubbles: true }));
  };
  /**
   * The neighbour is what moves, so that the button keeps the focus. The page follows, so that it stays under the pointer.
   * @param {() => void} moveNeighbour
   */
  const swap = (moveNeighbour) => (/** @type {HTMLElement} */ button) => {
    const { top } = button.getBoundingClientRect();
    moveNeighbour();
    scrollBy(0, button.getBoundingClientRect().top - top);
    changed();
  };
  /** @param {unknown} item */
  const append = (item) => {
    const row = buildField(schema.items ?? {}, item, { ...context, label: "Row", required: true, depth: context.depth + 1 });
    const up = moveButton("up", swap(() => entry.after(entry.previousElementSibling ?? "")));
    const down = moveButton("down", swap(() => entry.before(entry.nextElementSibling ?? "")));
    const remove = make("button", { type: "button", className: "small quiet" }, "Remove row");
    const entry = make("li", {}, make("header", {}, up, down, remove), row.element);
    remove.addEventListener("click", () => {
      const neighbour = entry.nextElementSibling ?? entry.previousElementSibling;
      entry.remove();
      changed();
      (neighbour ? find("header > :last-child", neighbour) : add).focus({ preventScroll: true });
    });
    fields.set(entry, row);
    list.append(entry);
    return row;
  };
  add.addEventListener("click", () => {
    focusInside(append(defaults(schema.items ?? {}, context.root)).element);
    changed();
  });
  collapse.addEventListener("click", () => (collapse.textContent = list.classList.toggle("collapsed") ? "Expand rows" : "Collapse rows"));
  value?.forEach(append);
  changed();
  return {
    element: make("fieldset", { className: "data-list" }, make("legend", {}, context.label), collapse, list, add),
    schema,
    read: () => (context.required || value || list.children.length ? rows().map((row) => row.read() ?? null) : undefined),
    children: () => rows().map((row, index) => [String(index), row]),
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
  const isText = absent || typeof value === "string";
  const choices = schema.enum?.every((choice) => typeof choice !== "object") ? schema.enum : type === "boolean" && [true, false];
  if (choices && !isUnread(value)) return choiceField(schema, choices, value, context);
  if (type === "string" && schema.format === "date" && (isText || isUnread(value))) return dateField(schema, value, context);
  if (type === "string" && isText) return textField(schema, value, context);
  if ((type === "number" || type === "integer") && (absent || isNumber(value) || isUnread(value))) {
    return numberField(schema, value, context);
  }
  if (context.depth < MAX_DEPTH && schema.properties && (absent || isObject(value))) return objectField(schema, value, context);
  if (context.depth < MAX_DEPTH && schema.items && (absent || Array.isArray(value))) return listField(schema, value, context);
  return jsonField(schema, value, context);
}

/** @param {Element} element */
function focusInside(element) {
  /** @type {HTMLElement | null} */ (element.querySelector("input, textarea, select") ?? element.querySelector("button:not([hidden])"))?.focus();
}

/**
 * @param {Field} field
 * @param {string} pointer
 * @returns {{field: string, reason: string}[]} As the server names faults in the data.
 */
function problemsIn(field, pointer) {
  const reason = field.problem?.();
  const escape = (/** @type {string} */ key) => key.replaceAll("~", "~0").replaceAll("/", "~1");
  const inner = field.children?.().flatMap(([key, child]) => problemsIn(child, `${pointer}/${escape(key)}`)) ?? [];
  return reason ? [{ field: pointer, reason }] : inner;
}

/**
 * The validator's reasons are written for programmers, and may quote a regular expression.
 * @param {string} reason
 * @param {Schema} schema
 */
function plainReason(reason, schema) {
  if (reason === "missing field") return "Fill this in.";
  if (reason === "unknown field") return "The schema has no such field. Clear it.";
  if (reason === "wrong type") return schema.type === "integer" ? "Write a whole number." : "This is the wrong kind of value.";
  if (reason.startsWith("value does not match")) return `This is not written as it must be. ${schema.description ?? ""}`;
  return reason.replace(/^(value )?(?=(is|has|needs) )/, "This ").replace(/^./, (first) => first.toUpperCase()).replace(/\.?$/, ".");
}

/**
 * @param {Schema | null} schema
 * @param {unknown} data
 */
export function schemaForm(schema, data) {
  const root = schema ?? {};
  const form = buildField(root, data, { root, label: "Data", required: true, depth: 0 });
  /** @type {(outer: Field, key: string) => Field} */
  const child = (outer, key) => outer.children?.().find(([name]) => name === key)?.[1] ?? outer;
  return {
    element: form.element,
    read: () => form.read() ?? {},
    problems: () => problemsIn(form, "data"),
    /** @param {string} key */
    has: (key) => child(form, key) !== form,
    /**
     * Shows each reason at its field, in place of those shown before.
     * @param {{field: string, reason: string}[]} details
     */
    showErrors(details) {
      clearErrors(form.element.parentElement ?? form.element);
      for (const { field: pointer, reason } of details) {
        const field = pointerKeys(pointer).reduce(child, form);
        markField(field.control ?? find("legend", field.element), plainReason(reason, field.schema));
      }
    },
  };
}
