/** Talks to the server. */

/** A request that did not succeed. Its message is fit to show. */
export class Refusal extends Error {
  /**
   * @param {number} status 0 if there was no answer.
   * @param {{message: string, code?: string, details?: {field: string, reason: string, line?: number, column?: number}[]}} error
   */
  constructor(status, { message, code, details = [] }) {
    super(message);
    this.status = status;
    this.code = code;
    this.details = details;
  }
}

/**
 * Gives a successful answer, or throws a {@link Refusal}.
 * @param {string} url
 * @param {RequestInit} [options]
 */
export async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Refusal(0, { message: "The server did not answer. Check your connection and try again." });
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  throw new Refusal(response.status, body?.error ?? { message: `The server answered ${response.status}. Try again.` });
}

/**
 * Sends a write with the CSRF token.
 * @param {string} url
 * @param {unknown} [body] A file goes as it is, and anything else as JSON.
 * @param {Record<string, string>} [headers]
 * @returns {Promise<any>} The answer's JSON, or null if it has none.
 */
export async function post(url, body = {}, headers = {}) {
  const isFile = body instanceof Blob;
  const response = await request(url, {
    method: "POST",
    headers: {
      ...headers,
      "content-type": isFile ? body.type : "application/json",
      "x-csrf-token": document.getElementById("app")?.dataset.csrf ?? "",
    },
    body: isFile ? body : JSON.stringify(body),
  });
  return response.status === 204 ? null : response.json();
}
