/**
 * The images that cannot be decoded whole. Chromium draws nothing for them, or only their first rows, and says nothing.
 * @param {Set<string>} urls
 * @returns {Promise<string[]>}
 */
async (urls) => {
  // Verdicts last until the next call, as the next job often has the same logo. Holding each image also keeps it in
  // memory, so that the page gets it at once when printing makes it choose another source.
  const KEY = Symbol.for("renderhook images");
  /** @type {Map<string, {image: HTMLImageElement, isWhole: boolean}>} */
  const earlier = Reflect.get(window, KEY) ?? new Map();
  /** @type {typeof earlier} */
  const verdicts = new Map();

  /** @param {HTMLImageElement} image */
  const decodes = async (image) => {
    if (!image.complete) await image.decode();
    if (!image.naturalWidth && !image.naturalHeight) return false;
    // An SVG that has loaded is whole. Without a size of its own it makes no bitmap, with an error that says so.
    const bitmap = await createImageBitmap(image).catch((error) =>
      /natural dimensions|SVG/i.test(error.message) ? null : Promise.reject(error),
    );
    bitmap?.close();
    return true;
  };

  for (const url of urls) {
    const known = earlier.get(url);
    const image = known?.image ?? Object.assign(new Image(), { src: url });
    verdicts.set(url, { image, isWhole: known?.isWhole ?? (await decodes(image).catch(() => false)) });
  }
  Reflect.set(window, KEY, verdicts);
  return [...verdicts].filter(([, { isWhole }]) => !isWhole).map(([url]) => url);
};
