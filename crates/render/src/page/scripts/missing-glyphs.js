/**
 * The characters of `text` that `font` and its fallbacks draw as an empty box.
 * @param {string} text
 * @param {string} [font] As in CSS, at 32px. The machine's fonts alone unless given.
 * @returns {string[]}
 */
(text, font = "32px sans-serif") => {
  const KEY = Symbol.for("renderhook glyphs");
  const isMachineFont = font === "32px sans-serif";
  /** @type {Set<string>} What the machine's fonts are known to draw. */
  const known = Reflect.get(window, KEY) ?? new Set();
  Reflect.set(window, KEY, known);
  // One letter stands for all of ASCII.
  const characters = new Set([/[!-~]/.test(text) ? "a" : " ", ...text.replace(/[\0-\x7f]+/g, "")]);
  const unknown = [...characters].filter(
    (character) =>
      !known.has(character) &&
      !/[\p{White_Space}\p{Default_Ignorable_Code_Point}\p{Cc}\p{Cf}\p{Cs}\ufffc]/u.test(character),
  );
  if (!unknown.length) return [];

  const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (
    new OffscreenCanvas(64, 64).getContext("2d", { willReadFrequently: true })
  );
  pen.font = font;
  /** @param {string} character */
  const size = (character) => {
    const {
      actualBoundingBoxLeft: left,
      actualBoundingBoxRight: right,
      actualBoundingBoxAscent: ascent,
    } = pen.measureText(character);
    return [Math.round(left + right), Math.round(ascent)].join();
  };
  /** @param {string} character */
  const pixels = (character) => {
    pen.clearRect(0, 0, 64, 64);
    pen.fillText(character, 8 + pen.measureText(character).actualBoundingBoxLeft, 44);
    return pen.getImageData(0, 0, 64, 64).data.join();
  };
  const NO_FONT_HAS_IT = "\u{10FFFD}";
  const boxSize = size(NO_FONT_HAS_IT);
  /** @type {string | undefined} */
  let box;
  return unknown.filter((character) => {
    const isBox = size(character) === boxSize && pixels(character) === (box ??= pixels(NO_FONT_HAS_IT));
    if (!isBox && isMachineFont) known.add(character);
    return isBox;
  });
};
