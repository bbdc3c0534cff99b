// Reads a JSON list of requests, and prints whether the named verifier accepts each. The Rust tests drive it.

import { Buffer } from "node:buffer";
import process from "node:process";
import { json } from "node:stream/consumers";

/** The libraries throw to refuse. Any other error is the test's fault, and must show. */
function accepts(verify, Refusal) {
  try {
    verify();
    return true;
  } catch (error) {
    if (error instanceof Refusal) return false;
    throw error;
  }
}

const verifiers = {
  async renderhook(body, { headers, secrets, now }) {
    const { verifyThirdsSignature } = await import("../node/verify-third.mjs");
    return verifyThirdsSignature(body, headers["thirds-signature"], secrets, now);
  },
  async stripe(body, { headers, secrets: [secret] }) {
    const { default: Stripe } = await import("stripe");
    const verify = () => Stripe.webhooks.constructEvent(body, headers["thirds-signature"], secret);
    return accepts(verify, Stripe.errors.StripeSignatureVerificationError);
  },
  async standardwebhooks(body, { headers, secrets: [secret] }) {
    const { Webhook, WebhookVerificationError } = await import("standardwebhooks");
    return accepts(() => new Webhook(secret).verify(body, headers), WebhookVerificationError);
  },
};

const decide = (request) => verifiers[request.verifier](Buffer.from(request.body_base64, "base64"), request);
console.log(JSON.stringify(await Promise.all((await json(process.stdin)).map(decide))));
