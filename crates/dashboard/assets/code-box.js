/**
 * `<code-box>`: CodeMirror as a form field, with a textarea's `value` and its `input` and `change` events.
 * It is in a shadow root because CodeMirror's styles need no `<style>` there, which the security policy would refuse.
 */

import { defaultKeymap, history, historyKeymap, insertNewlineKeepIndent } from "@codemirror/commands";
import { jinja } from "@codemirror/lang-jinja";
import { json } from "@codemirror/lang-json";
import { HighlightStyle, bidiIsolates, bracketMatching, syntaxHighlighting } from "@codemirror/language";
import { gotoLine, search, searchKeymap } from "@codemirror/search";
import { EditorState } from "@codemirror/state";
import { EditorView, highlightActiveLineGutter, highlightSpecialChars, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";

const tint = (/** @type {string} */ colour) => `color-mix(in srgb, var(--${colour}) 25%, transparent)`;

/** The page's colours, which follow its light or dark setting. */
const THEME = EditorView.theme({
  "&": { height: "100%" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "inherit", lineHeight: "inherit", overflow: "auto" },
  ".cm-content": { caretColor: "var(--text)" },
  ".cm-gutters, .cm-panels": { background: "var(--sunken)", color: "var(--muted)", borderColor: "var(--line)" },
  ".cm-lineNumbers .cm-gutterElement": { minWidth: "2.5rem", paddingRight: "0.5rem" },
  ".cm-activeLineGutter": { background: "none", color: "var(--text)" },
  "&.cm-focused .cm-matchingBracket": { background: tint("accent") },
  ".cm-searchMatch": { background: tint("warn") },
  ".cm-searchMatch-selected": { outline: "1px solid var(--warn)" },
  ".cm-specialChar": { color: "var(--bad)" },
  ".cm-panels": { font: "1em system-ui, sans-serif" },
  ".cm-panel.cm-search label": { fontSize: "inherit", display: "inline-block" },
  // "All" selects every match, and there is only one selection.
  ".cm-panel.cm-search [name=select]": { display: "none" },
  ".cm-panel.cm-search [name=close]": { color: "inherit" },
  ".cm-textfield, .cm-button, .cm-button:active": {
    border: "1px solid var(--edge)", borderRadius: "5px", background: "var(--surface)", color: "var(--text)", fontSize: "inherit",
  },
});

const COLOURS = HighlightStyle.define([
  { tag: tags.comment, color: "var(--muted)" },
  { tag: [tags.tagName, tags.angleBracket, tags.propertyName], color: "var(--accent)" },
  { tag: [tags.string, tags.attributeValue], color: "var(--good)" },
  { tag: [tags.keyword, tags.brace, tags.variableName, tags.number, tags.bool], color: "var(--warn)" },
]);

/**
 * @param {EditorView} view
 * @param {string} text
 */
function typeOverSelection(view, text) {
  if (view.state.selection.main.empty) return false;
  view.dispatch(view.state.replaceSelection(text), { userEvent: "input.type", scrollIntoView: true });
  return true;
}

/** Chrome would carry the colour of the replaced text over in an inline style, which the security policy refuses. */
const REPLACE_SELECTION = EditorView.domEventHandlers({
  beforeinput: ({ inputType, data }, view) => inputType === "insertText" && typeOverSelection(view, data ?? ""),
  compositionstart: (_, view) => void typeOverSelection(view, ""),
});

/** Tab is left unbound, so that it moves on to the next field. */
const EXTENSIONS = [
  THEME,
  syntaxHighlighting(COLOURS),
  lineNumbers(),
  highlightActiveLineGutter(),
  highlightSpecialChars(),
  bidiIsolates(),
  bracketMatching(),
  REPLACE_SELECTION,
  history(),
  // Only the lines on show are in the page, so the browser's own search would miss the rest.
  search({ top: true }),
  // The Jinja grammar does not know how the HTML around it is indented.
  keymap.of([{ key: "Enter", run: insertNewlineKeepIndent }, ...defaultKeymap, ...historyKeymap]),
  // In a shadow root, "Go to line" does not give the focus back.
  keymap.of(searchKeymap.filter(({ run }) => run !== gotoLine)),
  EditorState.tabSize.of(2),
];

/** The element before it is its label. `data-language` is `jinja` or `json`. */
export class CodeBox extends HTMLElement {
  static observedAttributes = ["aria-invalid", "aria-describedby"];

  #root = this.attachShadow({ mode: "open" });
  /** @type {EditorView | undefined} */
  #view;
  #text = "";
  #hasChanged = false;

  constructor() {
    super();
    // The browser's own events come before the text has changed, or from the search field.
    this.#root.addEventListener("input", (event) => event.stopPropagation());
    this.addEventListener("focusout", () => {
      if (this.#hasChanged) this.dispatchEvent(new Event("change", { bubbles: true }));
      this.#hasChanged = false;
    });
  }

  connectedCallback() {
    this.#view = new EditorView({ state: this.#newState(), parent: this.#root });
    this.previousElementSibling?.addEventListener("click", () => this.focus());
  }

  disconnectedCallback() {
    this.#view?.destroy();
  }

  /** Screen readers meet the element inside. */
  attributeChangedCallback() {
    const { ariaInvalid, ariaDescribedByElements } = this;
    if (this.#view) Object.assign(this.#view.contentDOM, { ariaInvalid, ariaDescribedByElements });
  }

  /** Exactly as it was set, until it is edited. Edits keep Windows line breaks, if it had any. */
  get value() {
    return this.#text;
  }

  set value(text) {
    if (text === this.#text) return;
    this.#text = text;
    this.#view?.setState(this.#newState());
  }

  focus() {
    this.#view?.focus();
  }

  /** @param {number} number Counted from 1. */
  selectLine(number) {
    if (!this.#view) return;
    const { doc } = this.#view.state;
    const { from, to } = doc.line(Math.min(number, doc.lines));
    this.scrollIntoView({ block: "nearest" });
    this.#view.dispatch({ selection: { anchor: to, head: from }, effects: EditorView.scrollIntoView(from, { yMargin: 60 }) });
    this.focus();
  }

  #newState() {
    const lineBreak = this.#text.includes("\r\n") ? "\r\n" : "\n";
    const label = this.previousElementSibling?.textContent ?? "";
    const onUpdate = EditorView.updateListener.of(({ docChanged, state: { doc } }) => {
      if (!docChanged) return;
      this.#text = doc.sliceString(0, doc.length, lineBreak);
      this.#hasChanged = true;
      this.dispatchEvent(new Event("input", { bubbles: true }));
    });
    const language = this.dataset.language === "json" ? json() : jinja();
    return EditorState.create({ doc: this.#text, extensions: [EXTENSIONS, language, onUpdate, EditorView.contentAttributes.of({ "aria-label": label })] });
  }
}

customElements.define("code-box", CodeBox);
