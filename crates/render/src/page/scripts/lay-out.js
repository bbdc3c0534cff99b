/**
 * Lays the page out, which is what makes it ask for fonts and backgrounds, and waits for the fonts.
 * Properties come from the prototype because an element's name can hide those of `document`.
 * @param {boolean} runsScripts Whether to let a frame's worth of callbacks run first.
 */
async (runsScripts) => {
  if (runsScripts) await new Promise(requestAnimationFrame);
  Reflect.get(Document.prototype, "documentElement", document)?.getBoundingClientRect();
  await Reflect.get(Document.prototype, "fonts", document).ready;
};
