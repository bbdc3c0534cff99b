/** The colour and type controls. They rewrite the `theme` line at the top of a gallery design's source. */

import { find, on } from "./widgets.js";

const THEME_LINE = /(\{%-? set theme = )(\{[^\n}]*\})/;
const COLOURS = ["primary", "accent"];

/** @type {(name: string) => HTMLInputElement} */
const control = (name) => find(`#theme [name=${name}]`);
/** @type {import("./code-box.js").CodeBox} */
const source = find("#source");

/** @returns {Record<string, string> | null} */
function readTheme() {
  try {
    return JSON.parse(THEME_LINE.exec(source.value)?.[2] ?? "null");
  } catch {
    return null;
  }
}

/** @type {(key: string, value: string) => void} */
function choose(key, value) {
  const entries = Object.entries({ ...readTheme(), [key]: value });
  const theme = entries.map((entry) => entry.map((part) => JSON.stringify(part)).join(": ")).join(", ");
  source.value = source.value.replace(THEME_LINE, (_, start) => `${start}{${theme}}`);
  source.dispatchEvent(new Event("input", { bubbles: true }));
}

/** @param {string} [html] The latest preview, which shows the colours that the kit or the design chose. */
export function showTheme(html = "") {
  const theme = readTheme();
  find("#theme").hidden = !theme;
  find("#no-theme").hidden = Boolean(theme);
  if (!theme) return;
  control("font").value = theme.font ?? "";
  for (const key of COLOURS) {
    const shown = new RegExp(`--${key}: (#\\w{6})`).exec(html)?.[1] ?? (html && control("primary").value);
    control(key).value = theme[key] || shown || control(key).value;
    find(`#theme button[value=${key}]`).hidden = !theme[key];
  }
}

on("input", "#theme [name]", (element) => {
  const { name, value } = /** @type {HTMLInputElement} */ (element);
  choose(name, value);
});
on("click", "#theme button", (button) => {
  const key = button.getAttribute("value") ?? "";
  control(key).focus();
  choose(key, "");
});
