// Verifies the Thirds-Signature header of a Renderhook or thirds.ai webhook. Copy this file, or install it.
// SPDX-License-Identifier: MIT OR Apache-2.0

import { Buffer } from "node:buffer";
import { createHmac, timingSafeEqual } from "node:crypto";

const TOLERANCE_SECONDS = 300;
const MAX_HEADER_BYTES = 4096;
// String.prototype.trim would take Unicode spaces too, and disagree with the other verifiers.
const TIMESTAMP_PART = /^[ \t\n\f\r]*t=/;
const TIMESTAMP = /^[ \t\n\f\r]*t=([0-9]{1,12})[ \t\n\f\r]*$/;
const SIGNATURE = /^[ \t\n\f\r]*v1=([0-9a-f]{64})[ \t\n\f\r]*$/;

/**
 * Returns whether the body was signed with one of the secrets, within five minutes of now.
 *
 * @param {Uint8Array | ArrayBuffer | string} rawBody The request body as it arrived, before any JSON parser.
 * @param {unknown} header The Thirds-Signature header. One that is missing or malformed gives false.
 * @param {string | readonly (string | null | undefined)[]} secrets Each whole secret that you accept. Empty ones are skipped.
 * @param {number} [now] The time in Unix seconds.
 * @returns {boolean}
 * @throws {TypeError} When an argument other than the header has the wrong type, such as a parsed body.
 */
export function verifyThirdsSignature(rawBody, header, secrets, now = Math.floor(Date.now() / 1000)) {
  const body = rawBytes(rawBody);
  const keys = typeof secrets === "string" ? [secrets] : secrets;
  if (!Array.isArray(keys)) throw new TypeError("secrets must be a signing secret, or an array of them");
  if (typeof now !== "number") throw new TypeError("now must be a number of Unix seconds");
  if (typeof header !== "string" || Buffer.byteLength(header) > MAX_HEADER_BYTES) return false;

  const parts = header.split(",");
  const timestamps = parts.filter((part) => TIMESTAMP_PART.test(part));
  const timestamp = timestamps.length === 1 ? TIMESTAMP.exec(timestamps.join())?.[1] : undefined;
  if (timestamp === undefined || !(Math.abs(now - Number(timestamp)) <= TOLERANCE_SECONDS)) return false;

  const signatures = parts.flatMap((part) => SIGNATURE.exec(part)?.[1] ?? []).map((hex) => Buffer.from(hex, "hex"));
  return keys.some((secret) => {
    if (!secret?.length) return false;
    const expected = createHmac("sha256", secret).update(`${timestamp}.`).update(body).digest();
    return signatures.some((signature) => timingSafeEqual(signature, expected));
  });
}

/**
 * @param {Uint8Array | ArrayBuffer | string} body
 * @returns {Uint8Array | string}
 */
function rawBytes(body) {
  if (typeof body === "string" || ArrayBuffer.isView(body)) return body;
  if (body instanceof ArrayBuffer) return new Uint8Array(body);
  throw new TypeError(
    "rawBody must be the raw bytes of the request, not parsed JSON. " +
      'In Express, give the route express.raw({ type: "*/*" }), and put it before express.json().',
  );
}
