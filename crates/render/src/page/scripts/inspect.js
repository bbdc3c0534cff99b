/**
 * Finds the images that could not be drawn, and whether any element matches `lasting`.
 * @param {string} lasting
 * @returns {{broken: string[], lasting: boolean}}
 */
(lasting) => {
  /** @type {HTMLImageElement[]} */
  const images = [...Reflect.get(Document.prototype, "images", document)];
  const broken = images.filter((image) => image.currentSrc && image.complete && !image.naturalWidth && !image.naturalHeight);
  return {
    broken: broken.slice(0, 50).map((image) => image.currentSrc.slice(0, 2048)),
    lasting: Document.prototype.querySelector.call(document, lasting) !== null,
  };
};
