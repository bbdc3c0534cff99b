/**
 * For each character, whether it looks different from one that no font has.
 * @param {string[]} characters
 * @returns {boolean[]}
 */
(characters) => {
  /** @param {string} character */
  const picture = (character) => {
    const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(48, 48).getContext("2d"));
    pen.font = "32px sans-serif";
    pen.fillText(character, 4, 36);
    return pen.getImageData(0, 0, 48, 48).data.join();
  };
  const missing = picture("\u{10FFFD}");
  return characters.map((character) => picture(character) !== missing);
};
