import assert from "node:assert/strict";
import { test } from "node:test";

import { see, useDashboard } from "./harness.mjs";

const site = useDashboard();

test("the audit log leads from a change to its actor, and an account sees only its own", async (t) => {
  const changes = (page) => page.locator("tbody strong").allTextContents();
  const { account, page } = await site.open(t, "/keys");
  const webhook = await account.api("POST", "/v1/webhooks", { url: "https://127.0.0.1/unused" });
  await account.api("POST", `/v1/webhooks/${webhook.id}/rotate`);
  const own = ["Destination secret rotated", "Destination created", "Session started", "API key created", "Account created"];

  await page.getByRole("link", { name: "Audit log" }).click();
  await page.waitForURL(/audit-log/);
  assert.deepEqual(await changes(page), own);
  await page.getByRole("link", { name: /^key_/ }).first().click();
  await page.waitForURL(/q=key_/);
  assert.deepEqual(await changes(page), ["API key created"]);

  const operator = await site.signIn(t, site.operatorKey, "/audit-log");
  await operator.locator("tbody").getByText("Operator").first().waitFor();
  await operator.locator(`a[href$="${account.id}"]`).first().click();
  await operator.waitForURL(/q=acct_/);
  assert.deepEqual(await changes(operator), own);
  await operator.setViewportSize({ width: 390, height: 700 });
  const labels = (cells) => cells.map((cell) => getComputedStyle(cell, "::before").content);
  assert.deepEqual(await operator.locator("tbody tr").first().locator("td").evaluateAll(labels), ["none", '"Account "', '"By "', "none"]);
  await see((await site.open(t, `/audit-log?q=${account.id}`)).page, "No entries");
});
