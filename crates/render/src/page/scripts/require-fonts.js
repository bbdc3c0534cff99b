/**
 * Makes the page use each web font however late it comes. With `font-display: optional` or `fallback`, Chromium keeps
 * the fallback font for good, and the setting can be changed only until the font has loaded.
 */
() => {
  for (const face of Reflect.get(Document.prototype, "fonts", document)) {
    if (face.display === "optional" || face.display === "fallback") face.display = "block";
  }
};
