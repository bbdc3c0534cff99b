/** JSON whose numbers keep every digit. A long one is held as raw JSON, which `JSON.stringify` writes back as it was. */

/** A double holds any decimal of this many digits. */
const MAX_SAFE_DIGITS = 15;

/**
 * TypeScript does not know these parts of `JSON` yet.
 * @type {{rawJSON(text: string): object, isRawJSON?(value: unknown): boolean,
 *   parse(text: string, reviver: (key: string, value: unknown, context?: {source: string}) => unknown): any}}
 */
const json = /** @type {any} */ (JSON);

/** @param {string} text */
export function parseJson(text) {
  return json.parse(text, (_, value, context) => (typeof value === "number" && context ? parseNumber(context.source) : value));
}

/** @param {string} text As in JSON or a number field, which also allows `.5` and `007`. */
export function parseNumber(text) {
  const digits = text.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");
  if (digits.length <= MAX_SAFE_DIGITS && Number.isFinite(Number(text))) return Number(text);
  return json.rawJSON(text.replace(/^(-?)0*(?=\d)/, "$1").replace(/^(-?)\./, (_, sign) => `${sign}0.`));
}

/** @param {unknown} value */
export function isNumber(value) {
  return typeof value === "number" || Boolean(json.isRawJSON?.(value));
}

/**
 * @param {string} text
 * @returns {string | undefined} Why it is not JSON. Blank text passes.
 */
export function jsonProblem(text) {
  try {
    if (text.trim()) parseJson(text);
  } catch (error) {
    return `This is not valid JSON. ${Object(error).message}`;
  }
}
