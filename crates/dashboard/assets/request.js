/** Talks to the server. */

import { find, tabStorage } from "./widgets.js";

const NO_RESPONSE = { message: "The server did not respond. Check your connection and try again." };
const TRY_AGAIN = "then try again here. What you typed is kept.";

/** A request that did not succeed. Its message is fit to show. */
export class Refusal extends Error {
  /**
   * @param {number} status 0 if there was no response.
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
 * Gives a successful response, or throws a {@link Refusal}.
 * @param {string} url
 * @param {RequestInit} [options]
 */
export async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Refusal(0, NO_RESPONSE);
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  throw new Refusal(response.status, body?.error ?? { message: `The server returned ${response.status}. Try again.` });
}

/**
 * @param {string} url
 * @returns {Promise<Document>}
 */
export async function fetchPage(url) {
  const response = await request(url, { signal: AbortSignal.timeout(15_000) });
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

/** The browser's session as it is now. A sign-in in another tab replaces the one that this page was made for. */
export const fetchSession = async () => find("#session", await fetchPage("/me"));

/**
 * @param {string} url
 * @param {unknown} body
 * @param {Record<string, string>} headers
 */
async function send(url, body, headers) {
  const isFile = body instanceof Blob;
  const response = await request(url, {
    method: "POST",
    headers: {
      "content-type": isFile ? body.type : "application/json",
      "x-csrf-token": document.getElementById("session")?.dataset.csrf ?? "",
      ...headers,
    },
    body: isFile ? body : JSON.stringify(body),
  });
  if (response.status === 204) return null;
  return response.json().catch(() => Promise.reject(new Refusal(0, NO_RESPONSE)));
}

/**
 * Sends a write. If the browser has a newer session of the same account, the page moves to that one.
 * @param {string} url
 * @param {unknown} [body] A file goes as it is, and anything else as JSON.
 * @param {Record<string, string>} [headers]
 * @returns {Promise<any>} The response's JSON, or null if it has none.
 */
export async function post(url, body = {}, headers = {}) {
  try {
    return await send(url, body, headers);
  } catch (error) {
    const own = document.getElementById("session")?.dataset;
    if (!own || !(error instanceof Refusal)) throw error;
    if (error.status === 401) error.message = `Your session has ended. Sign in again in another tab, ${TRY_AGAIN}`;
    if (error.status !== 403) throw error;
    const current = (await fetchSession()).dataset;
    if (current.csrf === own.csrf) throw error;
    if (current.viewer !== own.viewer) {
      const message = `This browser is now signed in as “${current.viewerName}”. Sign in as “${own.viewerName}” in another tab, ${TRY_AGAIN}`;
      throw new Refusal(403, { message });
    }
    own.csrf = current.csrf;
    return send(url, body, headers);
  }
}

/**
 * Until a write has succeeded, each new try carries the same idempotency key, even after a reload. So a write whose
 * response was lost is not made twice.
 * @param {string} url
 * @param {unknown} [body]
 */
export async function postOnce(url, body) {
  const file = body instanceof File ? `${body.name} ${body.size}` : "";
  const name = `idempotency-key ${find("#session").dataset.viewer} ${url} ${file}`;
  const key = tabStorage.getItem(name) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  tabStorage.setItem(name, key);
  try {
    const done = await post(url, body, { "idempotency-key": key });
    tabStorage.removeItem(name);
    return done;
  } catch (error) {
    if (!(error instanceof Refusal) || error.code !== "idempotency_conflict") throw error;
    tabStorage.removeItem(name);
    const message = "Your earlier try went through, with the values it had then. Reload to see it, or send this as well.";
    throw new Refusal(error.status, { message });
  }
}

/**
 * Wraps a function that saves what has changed. A save whose response was lost is repeated before the next one, which
 * would otherwise take it for someone else's change.
 * @template Values, Result
 * @param {(values: Values) => Promise<Result | undefined>} save Gives nothing if nothing has changed.
 * @returns {(values: Values) => Promise<Result | undefined>}
 */
export function savingInOrder(save) {
  /** @type {Values | undefined} */
  let unconfirmed;
  const attempt = async (/** @type {Values} */ values) => {
    unconfirmed = values;
    try {
      const result = await save(values);
      unconfirmed = undefined;
      return result;
    } catch (error) {
      const mayHaveSaved = error instanceof Refusal && ([0, 401, 403].includes(error.status) || error.status >= 500);
      if (!mayHaveSaved) unconfirmed = undefined;
      throw error;
    }
  };
  const ignoreInvalid = (/** @type {Refusal} */ error) => (error.status === 400 ? undefined : Promise.reject(error));
  return async (values) => {
    const earlier = unconfirmed && (await attempt(unconfirmed).catch(ignoreInvalid));
    return (await attempt(values)) ?? earlier;
  };
}
