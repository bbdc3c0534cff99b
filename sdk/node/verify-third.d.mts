/**
 * Tells whether the raw body was signed with one of the secrets, within five minutes of `now` (Unix seconds).
 * A missing or malformed header gives false. A parsed body throws a TypeError.
 */
export function verifyThirdsSignature(
  rawBody: Uint8Array | ArrayBuffer | string,
  header: unknown,
  secrets: string | readonly (string | null | undefined)[],
  now?: number,
): boolean;
