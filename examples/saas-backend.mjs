// A backend that publishes its customers' events and shows each customer the portal. See docs/customers.md.
// RENDERHOOK_API=http://127.0.0.1:8080 RENDERHOOK_SERVICE_KEY=renderhook_sk_… node examples/saas-backend.mjs

import express from "express";

const { RENDERHOOK_API: api, RENDERHOOK_SERVICE_KEY: key } = process.env;
if (!api || !key) throw new Error("set RENDERHOOK_API and RENDERHOOK_SERVICE_KEY");

/**
 * @param {string} path
 * @param {object} body
 * @param {Record<string, string>} [headers]
 * @returns {Promise<any>}
 */
async function renderhook(path, body, headers = {}) {
  const response = await fetch(`${api}/v1${path}`, {
    method: "POST",
    headers: { authorization: `Bearer ${key}`, "content-type": "application/json", ...headers },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(`POST ${path}: ${await response.text()}`);
  return response.json();
}

// Both calls are safe to repeat at every start. In a real app the customer is the one who is signed in.
const customer = { id: "cus_123", name: "Acme" };
await renderhook("/accounts", { external_id: customer.id, name: customer.name, api_key: false });
await renderhook("/event-types", {
  name: "invoice.paid",
  description: "An invoice was paid in full.",
  schema: { type: "object", required: ["invoice"], properties: { invoice: { type: "string" } } },
  example: { invoice: "INV-17" },
});

const app = express();

// A link works once, so each view of the page makes a new one.
app.get("/settings/webhooks", async (_request, response) => {
  const link = await renderhook(`/accounts/${encodeURIComponent(customer.id)}/sign-in-links`, { session_seconds: 3600 });
  response.set("cache-control", "no-store").send(`<!doctype html><title>Settings</title>
    <iframe title="Webhooks" src="${link.url}" allow="clipboard-write" style="width: 100%; height: 95vh; border: 0"></iframe>`);
});

app.post("/invoices/:invoice/pay", async (request, response) => {
  const { invoice } = request.params;
  const event = { account_id: customer.id, type: "invoice.paid", data: { invoice }, reference: invoice };
  response.json(await renderhook("/events", event, { "idempotency-key": `paid-${invoice}` }));
});

const server = app.listen(Number(process.env.PORT ?? 3000), "127.0.0.1", (error) => {
  if (error) throw error;
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(`Open http://localhost:${port}/settings/webhooks`);
});
