/**
 * Loads each font that `html` embeds, and keeps it in memory. None is added to the document.
 * @param {string} html
 */
async (html) => {
  const sources = [...html.matchAll(/@font-face\s*\{[^}]*?(url\(\s*["']?data:[^)]*\))/gi)];
  const fonts = sources.map(([, source = ""]) => new FontFace("held", source));
  Reflect.set(globalThis, Symbol.for("margin fonts"), fonts);
  await Promise.allSettled(fonts.map((font) => font.load()));
};
