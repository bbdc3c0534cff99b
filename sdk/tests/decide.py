"""Reads a JSON list of requests, and prints whether the named verifier accepts each. The Rust tests drive it."""

import base64
import json
import sys

import standardwebhooks
import stripe
from verify_third import verify_thirds_signature


def decide(verifier, body_base64, headers, secrets, now=None):
    body = base64.b64decode(body_base64)
    if verifier == "renderhook":
        return verify_thirds_signature(body, headers["thirds-signature"], secrets, now)
    try:
        if verifier == "stripe":
            stripe.Webhook.construct_event(body, headers["thirds-signature"], secrets[0])
        else:
            standardwebhooks.Webhook(secrets[0]).verify(body, headers)
    except (stripe.SignatureVerificationError, standardwebhooks.WebhookVerificationError):
        return False
    return True


print(json.dumps([decide(**request) for request in json.load(sys.stdin.buffer)]))
