"""Verifies the request on standard input with Svix's own library."""

import json
import sys

from svix.webhooks import Webhook

request = json.load(sys.stdin)
Webhook(request["secret"]).verify(request["body"], request["headers"])
print("verified")
