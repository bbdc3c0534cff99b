/**
 * Gives the document a style sheet that stays when its content is replaced.
 * @param {string} css
 */
(css) => {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(css);
  Reflect.set(Document.prototype, "adoptedStyleSheets", [sheet], document);
};
