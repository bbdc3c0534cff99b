import assert from "node:assert/strict";
import { exec } from "node:child_process";
import { test } from "node:test";
import { promisify } from "node:util";

import { press, see, startReceiver, useDashboard } from "./harness.mjs";

const site = useDashboard();

async function operations() {
  const { paths } = await site.operator("GET", "/v1/openapi.json");
  return Object.entries(paths).flatMap(([path, item]) => Object.entries(item).map(([method, operation]) => ({ path, method, ...operation })));
}

test("the reference shows every route and its whole schema, and its command and its button both run", async (t) => {
  const { page, account } = await site.open(t, "/reference");
  const operation = page.locator("[id$='-createImage']");
  await operation.locator(".opblock-summary-control").click();
  assert.equal(await page.locator(".opblock").count(), (await operations()).length);
  const body = operation.locator(".opblock-section-request-body");
  await body.getByRole("tab", { name: "Schema" }).click();
  await body.getByRole("button", { name: "Expand all" }).first().click();
  for (const text of ["[320, 7680]", "For JPEG and WebP", "Up to 5 MiB", "One of", 'Default: "fail"']) await see(body, text);
  const options = body.locator(".json-schema-2020-12-keyword--oneOf").first().locator("> ul > li");
  assert.match(await options.nth(1).innerText(), /null/);
  await options.first().getByRole("button", { name: "Expand all" }).click();
  assert.match(await options.locator(".json-schema-2020-12-property--required").innerText(), /^type/);
  await body.getByRole("tab", { name: "Example Value" }).click();

  await operation.getByRole("button", { name: "Copy the command" }).click();
  await page.locator(".copied").waitFor();
  const command = await page.evaluate(() => navigator.clipboard.readText());
  const { stdout } = await promisify(exec)(command, { env: { PATH: process.env.PATH, RENDERHOOK_API_KEY: account.key } });
  assert.match(JSON.parse(stdout).id, /^image_/);

  await press(page, "Authorize");
  await page.locator(".auth-container input").first().fill(account.key);
  await page.keyboard.press("Enter");
  await page.locator(".close-modal").click();
  await operation.getByRole("button", { name: "Try it out" }).click();
  await operation.getByRole("button", { name: "Execute" }).click();
  await see(operation.locator(".live-responses-table"), /"image_\w+"/);
});

test("every operation that takes JSON has an example that the server accepts", async (t) => {
  const receiver = await startReceiver(t);
  const account = await site.newAccount();
  // Each creation gives the id that later paths need, under this name.
  const creations = {
    createAccount: "account_id", createEventType: "name", createKey: "key_id", createTemplate: "template_id",
    createBrandKit: "kit_id", createWebhook: "webhook_id", publishEvent: "event_id",
  };
  const ids = {};
  const rank = ({ operationId }) => (Object.keys(creations).indexOf(operationId) + 100) % 100;
  const withJson = (await operations()).filter(({ requestBody }) => requestBody?.content["application/json"]);
  for (const { path, method, operationId, security = [], requestBody } of withJson.sort((a, b) => rank(a) - rank(b))) {
    const { example } = requestBody.content["application/json"];
    assert.ok(example, `${operationId} has no example`);
    const filled = JSON.stringify(example)
      .replace("https://example.com/webhooks", receiver.url)
      .replace("WEBHOOK_ID", ids.webhook_id)
      .replace("YOUR_API_KEY", account.key);
    const actsForAccount = security.some((option) => "api_key" in option);
    const response = await fetch(site.url + path.replace(/\{(\w+)\}/g, (_, name) => ids[name]), {
      method: method.toUpperCase(),
      headers: { authorization: `Bearer ${site.operatorKey}`, "content-type": "application/json", ...(actsForAccount && { "renderhook-account": "cus_123" }) },
      body: filled,
    });
    const text = await response.text();
    assert.ok(response.ok, `${operationId}: ${text}`);
    if (operationId in creations) ids[creations[operationId]] = JSON.parse(text).id ?? JSON.parse(text).name;
  }
});
