// RENDERHOOK_WEBHOOK_SECRET=thirds_whsec_… node examples/express-receiver.mjs

import express from "express";
import { verifyThirdsSignature } from "renderhook-verify";

const secrets = (process.env.RENDERHOOK_WEBHOOK_SECRET ?? "").split(",").map((secret) => secret.trim());
if (!secrets.some(Boolean)) throw new Error("set RENDERHOOK_WEBHOOK_SECRET");

// Events can repeat. In a real app this is a table with a unique id, written before the response.
const seen = new Set();
const app = express();

// The signature covers the exact bytes, so no JSON parser may come before this route.
app.post("/webhooks", express.raw({ type: () => true, limit: "512kb" }), (request, response) => {
  if (!verifyThirdsSignature(request.body ?? "", request.get("Thirds-Signature"), secrets)) {
    return response.sendStatus(401);
  }
  const event = JSON.parse(request.body);
  if (!seen.has(event.id)) {
    seen.add(event.id);
    console.log(`${event.type} ${event.id}`);
  }
  return response.sendStatus(204);
});

const server = app.listen(Number(process.env.PORT ?? 3000), "127.0.0.1", (error) => {
  if (error) throw error;
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(`Receiving on http://127.0.0.1:${port}/webhooks`);
});
