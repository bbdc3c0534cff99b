// What every form has in common: changes, conflicts, retries and sessions.

import assert from "node:assert/strict";
import { test } from "node:test";

import { loseResponse, press, see, seeFieldError, useDashboard } from "./harness.mjs";

const site = useDashboard();
const url = (path) => `http://127.0.0.1:1/${path}`;

async function openSettings(t) {
  const account = await site.newAccount({ name: "Ada" });
  const { id } = await account.api("POST", "/v1/webhooks", { url: url("first") });
  const path = `/v1/webhooks/${id}`;
  return { account, path, read: () => account.api("GET", path), page: await site.signIn(t, account.key, `/webhooks/${id}/settings`) };
}

test("a form sends only what changed, shows a real conflict at its field, and outlasts a bad connection", async (t) => {
  const { page, account, path, read } = await openSettings(t);
  const address = page.getByLabel("URL");
  const saved = (text) => page.getByRole("heading", { name: url(text) }).waitFor();
  await account.api("PATCH", path, { url: url("theirs") });
  await page.getByLabel("render.failed").uncheck();
  await press(page, "Save");
  await saved("theirs");
  assert.deepEqual([(await read()).events.length, await address.inputValue()], [2, url("theirs")]);

  // Saving the other form refreshes the page, which must neither drop this edit nor hide its conflict.
  await address.fill(url("mine"));
  await account.api("PATCH", path, { url: url("newer") });
  await page.getByLabel("Rate limit").fill("5");
  await press(page, "Save options");
  await saved("newer");
  await page.getByRole("button", { name: "Save", exact: true }).dblclick();
  await seeFieldError(address, /it is now “http:.*newer”/);
  assert.equal((await read()).url, url("newer"));

  await loseResponse(page, page.url());
  await press(page, "Save");
  await see(page, "Check your connection");
  await address.fill(url("last"));
  await page.route(page.url(), (route) => (route.request().method() === "GET" ? route.abort() : route.fallback()));
  await press(page, "Save");
  await see(page, "this page may be out of date");
  assert.deepEqual([(await read()).url, await address.inputValue()], [url("last"), url("last")]);
  await page.unrouteAll();

  await account.api("PATCH", `${path}/settings`, { rate_limit: 9 });
  await page.getByLabel("Rate limit").fill("7");
  await press(page, "Save options");
  await seeFieldError(page.getByLabel("Rate limit"), /it is now “9”/);

  const disable = page.getByRole("button", { name: "Disable" });
  await disable.click();
  await page.getByRole("button", { name: "Enable" }).waitFor();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await press(page, "Add header");
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("Name").fill("Host");
  await dialog.getByLabel("Value").fill("x");
  await press(page, "Add");
  await seeFieldError(dialog.getByLabel("Name"), /cannot be set/);
  await page.keyboard.press("Escape");
  await press(page, "Add header");
  assert.doesNotMatch(await dialog.innerText(), /cannot be set/);
  assert.equal((await read()).status, "disabled");
});

test("an older tab follows a new session of its account, writes to no other, and keeps what was typed", async (t) => {
  const { page, account, read } = await openSettings(t);
  const signIn = (key) => page.request.post("/v1/sign-in", { data: { api_key: key } });
  const [{ name, value }] = await page.context().cookies();
  await page.getByLabel("URL").fill(url("typed"));
  await signIn((await site.newAccount({ name: "Bo" })).key);
  assert.equal((await fetch(`${site.url}/v1/me`, { headers: { cookie: `${name}=${value}` } })).status, 401);
  await press(page, "Save");
  await see(page, "This browser is now signed in as “Bo”");
  await page.context().clearCookies();
  await press(page, "Save");
  await see(page, "Your session has ended");
  await signIn(account.key);
  await press(page, "Save");
  await see(page, "Saved.");
  assert.equal((await read()).url, url("typed"));

  await signIn(account.key);
  await press(page, "Sign out");
  await page.waitForURL("/sign-in");
  await page.goto("/webhooks#log");
  await page.waitForURL(/sign-in.*#log/);
  assert.equal(await page.getByRole("alert").count(), 0);
});

test("whatever is created is created once, though its response was lost", async (t) => {
  const { page, account } = await site.open(t, "/keys");
  const count = async (route) => Object.values(await account.api("GET", route)).find(Array.isArray).length;
  const twice = async (viewer, path, send) => {
    await loseResponse(viewer, `**${path}`);
    await send();
    await see(viewer, "Check your connection");
    await send();
  };
  const create = async (viewer, path, opener, label, text, button) => {
    await viewer.goto(path);
    await press(viewer, opener);
    await viewer.getByRole("dialog").getByLabel(label).fill(text);
    await twice(viewer, path, () => press(viewer, button));
  };
  await create(page, "/webhooks", "Add destination", "URL", url("once"), "Add");
  await see(page, "it is not shown again");
  await create(page, "/keys", "Create key", "Name", "Once", "Create");
  await see(page, "Its key cannot be shown again");
  await create(page, "/brand-kits", "Create kit", "Name", "Once", "Save");
  await see(page, "Your earlier try went through");
  await page.goto("/gallery");
  await twice(page, "/use", () => page.locator("#receipt button").click());
  await page.waitForURL(/tpl_/);
  await page.goto("/images");
  const buffer = Buffer.from('<svg xmlns="http://www.w3.org/2000/svg"/>');
  await twice(page, "/images", () => page.getByLabel("Upload").setInputFiles({ name: "a.svg", mimeType: "image/svg+xml", buffer }));
  await see(page, "Your earlier try went through");
  const counts = await Promise.all(["webhooks", "keys", "brand-kits", "templates", "image-assets"].map((name) => count(`/v1/${name}`)));
  assert.deepEqual(counts, [1, 2, 1, 1, 1]);

  const operator = await site.signIn(t, site.operatorKey, "/");
  await create(operator, "/accounts", "Create account", "Name", "Once", "Create");
  await operator.waitForURL(/acct_/);
  assert.equal((await site.operator("GET", "/v1/accounts")).data.filter(({ name }) => name === "Once").length, 1);
});
