"""RENDERHOOK_WEBHOOK_SECRET=thirds_whsec_… flask --app examples/flask_receiver.py run --port 3000"""

import json
import os

from flask import Flask, request
from verify_third import verify_thirds_signature

SECRETS = [secret.strip() for secret in os.environ.get("RENDERHOOK_WEBHOOK_SECRET", "").split(",")]
if not any(SECRETS):
    raise SystemExit("set RENDERHOOK_WEBHOOK_SECRET")

# Events can repeat. In a real app this is a table with a unique id, written before the response.
seen: set[str] = set()
app = Flask(__name__)
app.config["MAX_CONTENT_LENGTH"] = 512 * 1024


@app.post("/webhooks")
def receive() -> tuple[str, int]:
    # The signature covers the exact bytes, so request.json will not do.
    body = request.get_data()
    if not verify_thirds_signature(body, request.headers.get("Thirds-Signature"), SECRETS):
        return "", 401
    event = json.loads(body)
    if event["id"] not in seen:
        seen.add(event["id"])
        print(event["type"], event["id"], flush=True)
    return "", 204
