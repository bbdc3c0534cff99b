/**
 * Gives the document a style sheet that stays when its content is replaced, in place of the last one given this way.
 * @param {string} css
 */
(css) => {
  const KEY = Symbol.for("renderhook style");
  const sheet = Reflect.get(window, KEY) ?? new CSSStyleSheet();
  Reflect.set(window, KEY, sheet);
  sheet.replaceSync(css);
  const adopted = Reflect.get(Document.prototype, "adoptedStyleSheets", document);
  if (!adopted.includes(sheet)) adopted.push(sheet);
};
