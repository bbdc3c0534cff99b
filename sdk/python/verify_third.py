# SPDX-License-Identifier: MIT OR Apache-2.0
"""Verifies the Thirds-Signature header of a Renderhook or thirds.ai webhook. Copy this file, or install it."""

from __future__ import annotations

import hmac
import time
from collections.abc import Iterable

__all__ = ["verify_thirds_signature"]

_TOLERANCE_SECONDS = 300
_MAX_HEADER_BYTES = 4096
_MAX_TIMESTAMP_DIGITS = 12
_WHITESPACE = b" \t\n\f\r"


def verify_thirds_signature(
    raw_body: bytes | bytearray | memoryview | str,
    header: str | bytes | None,
    secrets: str | Iterable[str | None],
    now: float | None = None,
) -> bool:
    """Return whether the body was signed with one of the secrets, within five minutes of now.

    Args:
        raw_body: The request body as it arrived, before any JSON parser.
        header: The Thirds-Signature header. One that is missing or malformed gives False.
        secrets: Each whole secret that you accept. Empty ones are skipped.
        now: The time in Unix seconds.

    Raises:
        TypeError: An argument other than the header has the wrong type, such as a parsed body.
    """
    body = raw_body.encode() if isinstance(raw_body, str) else raw_body
    if not isinstance(body, (bytes, bytearray, memoryview)):
        raise TypeError(
            "raw_body must be the raw bytes of the request, not parsed JSON: "
            "request.get_data() in Flask, await request.body() in FastAPI, request.body in Django"
        )
    keys = _keys(secrets)
    if isinstance(header, str):
        header = header.encode(errors="surrogatepass")
    if not isinstance(header, bytes) or len(header) > _MAX_HEADER_BYTES:
        return False

    parts = [part.strip(_WHITESPACE) for part in header.split(b",")]
    timestamps = [part[2:] for part in parts if part.startswith(b"t=")]
    if len(timestamps) != 1 or len(timestamps[0]) > _MAX_TIMESTAMP_DIGITS or not timestamps[0].isdigit():
        return False
    if not abs((int(time.time()) if now is None else now) - int(timestamps[0])) <= _TOLERANCE_SECONDS:
        return False

    signed = timestamps[0] + b"." + bytes(body)
    expected = [b"v1=" + hmac.digest(key, signed, "sha256").hex().encode() for key in keys]
    return any(hmac.compare_digest(part, signature) for signature in expected for part in parts)


def _keys(secrets: str | Iterable[str | None]) -> list[bytes]:
    # Iterating over a lone string would make each of its letters a secret that anyone can guess.
    listed = [secret for secret in ([secrets] if isinstance(secrets, str) else secrets) if secret]
    if not all(isinstance(secret, str) for secret in listed):
        raise TypeError("secrets must be a signing secret as a str, or a list of them")
    return [secret.encode() for secret in listed]
