/**
 * Gives a textarea line numbers, colours and indentation. The coloured copy lies under the textarea's own transparent
 * text, so that undo, input methods and screen readers work as in any field.
 */

import { find, make } from "./widgets.js";

/** Each group's name is the class of what it matches. */
const SYNTAX = {
  jinja: /(?<comment>\{#[^]*?(?:#\}|$)|<!--[^]*?(?:-->|$))|(?<code>\{\{[^]*?(?:\}\}|$)|\{%[^]*?(?:%\}|$))|(?<markup><[/!]?[a-z][\w:-]*|\/?>)/gi,
  json: /(?<markup>"(?:[^"\\\n]|\\.)*"(?=\s*:))|(?<text>"(?:[^"\\\n]|\\.)*"?)|(?<code>-?\d[\d.e+-]*|true|false|null)/g,
};
/** Colouring more would slow typing down. */
const MAX_COLOURED_LENGTH = 100_000;

/**
 * @param {string} text
 * @param {RegExp} syntax
 */
function coloured(text, syntax) {
  const parts = document.createDocumentFragment();
  let end = 0;
  for (const match of text.length > MAX_COLOURED_LENGTH ? [] : text.matchAll(syntax)) {
    const className = Object.keys(match.groups ?? {}).find((name) => match.groups?.[name]);
    parts.append(text.slice(end, match.index), make("span", { className: `syntax-${className}` }, match[0]));
    end = match.index + match[0].length;
  }
  // A last line that is empty would have no height.
  parts.append(text.slice(end), " ");
  return parts;
}

/** @param {HTMLTextAreaElement} field */
function paint(field) {
  const box = /** @type {HTMLElement} */ (field.closest(".code-box"));
  find(".line-numbers", box).textContent = field.value.split("\n").map((_, index) => index + 1).join("\n");
  find(".painted", box).replaceChildren(coloured(field.value, field.dataset.language === "json" ? SYNTAX.json : SYNTAX.jinja));
  field.scrollTo(0, 0);
}

/**
 * @param {HTMLTextAreaElement} field
 * @param {KeyboardEvent} event
 */
function keepIndentation(field, event) {
  if (event.key !== "Enter" || event.isComposing) return;
  const line = field.value.slice(0, field.selectionStart).split("\n").at(-1) ?? "";
  // Unlike a change of `value`, this can be undone.
  if (document.execCommand("insertText", false, `\n${/^[ \t]*/.exec(line)?.[0]}`)) event.preventDefault();
}

/**
 * After a script has changed the field's value, it sends the field an `input` event.
 * @param {HTMLTextAreaElement} field With `data-language`.
 */
export function makeCodeBox(field) {
  const box = make("div", { className: "code-box" }, make("pre", { className: "line-numbers", ariaHidden: "true" }));
  box.style.setProperty("--rows", String(field.rows));
  field.replaceWith(box);
  Object.assign(field, { wrap: "off", spellcheck: false, autocapitalize: "off" });
  box.append(make("div", {}, make("pre", { className: "painted", ariaHidden: "true" }), field));
  field.addEventListener("input", () => paint(field));
  field.addEventListener("keydown", (event) => keepIndentation(field, event));
  paint(field);
}

/**
 * @param {HTMLTextAreaElement} field
 * @param {number} line Counted from 1.
 */
export function selectLine(field, line) {
  const lines = field.value.split("\n");
  const end = lines.slice(0, line).join("\n").length;
  field.focus({ preventScroll: true });
  field.setSelectionRange(end - (lines[line - 1]?.length ?? 0), end);
  const box = /** @type {HTMLElement} */ (field.closest(".code-box"));
  box.scrollTo(0, parseFloat(getComputedStyle(field).lineHeight) * (line - 4));
  box.scrollIntoView({ block: "nearest" });
}
