import assert from "node:assert/strict";
import { test } from "node:test";

import { press, see, startReceiver, useDashboard } from "./harness.mjs";

const site = useDashboard();

test("the operator creates, meters, opens, suspends and erases an account", async (t) => {
  const page = await site.signIn(t, site.operatorKey, "/accounts");
  await press(page, "Create account");
  await page.getByRole("dialog").getByLabel("Name").fill("<i>Acme</i> 100%");
  await press(page, "Create");
  const key = await page.locator(".secret pre").textContent();
  await press(page, "Done");
  await page.waitForURL(/acct_/);
  await page.getByLabel("Credits a month").fill("50");
  await press(page, "Save");
  await see(page, "Saved.");
  await see(await site.signIn(t, key, "/keys"), "50 of 50 credits left");

  await press(page, "Create sign-in link");
  await press(page, "Create");
  const customer = await site.newPage(t);
  await customer.goto(await page.locator(".secret pre").textContent());
  await see(customer, "<i>Acme</i> 100%");
  await press(page, "Done");

  await page.goto("/accounts");
  await page.getByLabel("Name or id").fill("%");
  await press(page, "Search");
  await page.waitForURL(/q=/);
  await page.locator("tbody a").click();
  await press(page, "Suspend");
  await press(page, "Suspend");
  await see(page, "The account is suspended");
  await press(page, "Erase");
  await press(page, "Erase");
  await see(page, "The account is erased");
  assert.deepEqual(await page.locator("tbody a").allTextContents(), ["Default"]);
});

test("the backlog shows a failing destination as it happens", async (t) => {
  const receiver = await startReceiver(t);
  const account = await site.newAccount({ name: "Troubled" });
  const page = await site.signIn(t, site.operatorKey, "/");
  await see(page, "No destination is failing");
  receiver.status = 404;
  await account.api("POST", "/v1/webhooks", { url: receiver.url });
  await account.publish();
  await page.getByRole("row", { name: /Troubled.*Failing Not found.* 0 1$/ }).waitFor();
  assert.deepEqual(await page.locator(".figure").allTextContents(), ["0", "0", "1"]);
});

test("the reference has every route of the OpenAPI document, with its fields", async (t) => {
  const page = await site.signIn(t, site.operatorKey, "/reference");
  const { paths } = await site.operator("GET", "/v1/openapi.json");
  assert.equal(await page.locator("details").count(), Object.values(paths).flatMap(Object.keys).length);
  const operation = page.locator("#createWebhook");
  await operation.locator("summary").click();
  await see(operation, `curl -X POST "${site.url}/v1/webhooks"`);
  await see(operation, "array of string");
  await see(operation, "previous_secret_expires_at");
});
