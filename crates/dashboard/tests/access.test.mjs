import assert from "node:assert/strict";
import { test } from "node:test";

import { press, see, useDashboard } from "./harness.mjs";

const site = useDashboard();

test("a key signs in to the page that was asked for, by keyboard alone, and signing out ends it", async (t) => {
  const page = await site.newPage(t);
  const account = await site.newAccount({ name: "Ada & <Co>" });
  await page.goto("/keys");
  await page.getByLabel("API key").fill("wrong");
  await page.keyboard.press("Enter");
  await see(page, "This key is not valid");
  await page.getByLabel("API key").fill(` ${account.key} `);
  await page.keyboard.press("Enter");
  await page.waitForURL("/keys");
  await see(page, "Ada & <Co>");

  await press(page, "Sign out");
  await page.waitForURL("/sign-in");
  await page.goto("/keys");
  assert.equal(new URL(page.url()).pathname, "/sign-in");
});

test("a link signs in once, and never leads to another site", async (t) => {
  const account = await site.newAccount();
  const { url } = await site.operator("POST", `/v1/accounts/${account.id}/sign-in-links`, { scope: "account" });
  const page = await site.newPage(t);
  await page.goto(url.replace("#", "?next=//127.0.0.1:1/elsewhere#"));
  await page.waitForURL("/webhooks");

  const second = await site.newPage(t);
  await second.goto(url);
  await see(second, "expired or was used already");
  assert.equal(second.url(), `${site.url}/sign-in`);
});

test("a key is shown once, works, and ends its sessions when revoked", async (t) => {
  const { page } = await site.open(t, "/keys");
  await press(page, "Create key");
  await page.getByLabel("Name").fill("<b>CI</b>");
  await press(page, "Create");
  await page.getByRole("button", { name: "Copy API key" }).click();
  await page.locator(".copied").waitFor();
  const key = await page.evaluate(() => navigator.clipboard.readText());
  await press(page, "Done");
  const row = page.getByRole("row", { name: "<b>CI</b>" });
  await row.waitFor();
  assert.ok(!(await page.content()).includes(key));

  const other = await site.signIn(t, key, "/keys");
  await other.getByRole("row", { name: "<b>CI</b>" }).getByRole("button", { name: "Revoke" }).click();
  await see(other, "You are signed in with this key");
  await other.goto("/webhooks");
  await row.getByRole("button", { name: "Revoke" }).click();
  await press(page, "Revoke");
  await see(row, "Revoked");
  await other.waitForURL("/sign-in?next=/webhooks");
});

test("a suspension signs out an open page", async (t) => {
  const { page, account } = await site.open(t, "/webhooks");
  await site.operator("PATCH", `/v1/accounts/${account.id}`, { status: "suspended" });
  await page.waitForURL(/sign-in/);
  await page.getByLabel("API key").fill(account.key);
  await press(page, "Sign in");
  await see(page, "This account is suspended");
});
