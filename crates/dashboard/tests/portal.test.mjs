// The guide's path: the example backend frames the portal from another site, with third-party cookies blocked.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";

import { chromium } from "playwright-core";

import { TIMEOUT, eventually, findBrowser, press, repository, see, startReceiver, useDashboard } from "./harness.mjs";

const site = useDashboard({
  "portal-name": "Ledger & Co",
  "portal-logo": repository("crates/dashboard/assets/icon.svg"),
  "portal-colour": "#0a7d55",
  "portal-origins": "http://localhost:3000",
});

async function startBackend(t) {
  const { secret } = await site.operator("POST", "/v1/service-keys", { name: "Backend", scopes: ["accounts", "publish"] });
  const env = { ...process.env, RENDERHOOK_API: site.url, RENDERHOOK_SERVICE_KEY: secret, PORT: "0" };
  const child = spawn(process.execPath, [repository("examples/saas-backend.mjs")], { env, stdio: ["ignore", "pipe", "inherit"] });
  t.after(() => child.kill());
  const [line] = await once(createInterface({ input: child.stdout }), "line");
  return `127.0.0.1:${new URL(line.split(" ")[1]).port}`;
}

/** Ports 3000 and 3001 of localhost lead to the backend, wherever it listens. */
async function openBlockingBrowser(t, backend) {
  const profile = join(site.folder, "profile");
  mkdirSync(join(profile, "Default"), { recursive: true });
  writeFileSync(join(profile, "Default/Preferences"), JSON.stringify({ profile: { cookie_controls_mode: 1 } }));
  const args = [`--host-resolver-rules=MAP localhost:3000 ${backend}, MAP localhost:3001 ${backend}`];
  const context = await chromium.launchPersistentContext(profile, { executablePath: findBrowser(), args });
  t.after(() => context.close());
  context.setDefaultTimeout(TIMEOUT);
  return context.newPage();
}

test("a customer sets up a webhook in the framed portal, and support finds its event", async (t) => {
  const [backend, receiver] = [await startBackend(t), await startReceiver(t)];
  const page = await openBlockingBrowser(t, backend);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  await page.goto("http://localhost:3000/settings/webhooks");
  const portal = page.frameLocator("iframe");
  const expectNoRenders = async () => assert.doesNotMatch(await portal.locator("body").textContent(), /render|api key/i);
  await see(portal, "No destinations yet");
  await see(portal, "Ledger & Co");
  await expectNoRenders();
  const keptCookie = await portal.locator("body").evaluate(() => {
    document.cookie = "probe=1; SameSite=None; Secure";
    return document.cookie;
  });
  assert.equal(keptCookie, "", "third-party cookies are not blocked");
  const add = portal.getByRole("button", { name: "Add destination" });
  assert.equal(await add.evaluate((button) => getComputedStyle(button).backgroundColor), "rgb(10, 125, 85)");
  assert.ok(await portal.locator(".logo img").evaluate((logo) => logo.decode().then(() => true)));

  await add.click();
  assert.ok(await portal.getByLabel("All events").isChecked());
  await portal.getByLabel("URL").fill(receiver.url);
  await press(portal, "Add");
  const secret = await portal.locator(".secret pre", { hasText: /^whsec_/ }).textContent();
  await press(portal, "Done");
  await see(portal, "No attempts yet");
  await expectNoRenders();
  await press(portal, "Send test event");
  await see(portal, "The test was delivered");
  assert.deepEqual(JSON.parse(receiver.requests[0].body).data, { invoice: "INV-17" });

  await site.operator("POST", "/v1/events", { account_id: "cus_123", type: "render.succeeded", data: {} });
  assert.ok((await fetch(`http://${backend}/invoices/INV-18/pay`, { method: "POST" })).ok);
  const { body, headers } = await eventually("the event arrives", () => receiver.requests[1]);
  assert.equal(JSON.parse(body).type, "invoice.paid");
  for (const [link, text] of [["Settings", "Signing secret"], ["Events", "INV-18"], ["Event catalogue", "An invoice was paid"]]) {
    await portal.getByRole("link", { name: link, exact: true }).click();
    await see(portal, text);
    await expectNoRenders();
  }
  const sample = (language) => portal.locator("#verify .field", { hasText: language }).locator("pre").textContent();
  const options = { cwd: repository(""), env: { ...process.env, WEBHOOK_SECRET: secret } };
  const call = `\nverify(${JSON.stringify(body)}, ${JSON.stringify(headers)})`;
  execFileSync(process.execPath, ["--input-type=module", "--eval", (await sample("Node.js")) + call], options);
  execFileSync(repository(".venv/bin/python"), ["-c", (await sample("Python")) + call], options);

  const support = await site.signIn(t, site.operatorKey, "/event-search?q=INV-18");
  await support.getByRole("link", { name: "invoice.paid" }).click();
  await press(support, "Send again");
  await eventually("it is sent again", () => receiver.requests[2]);
  await support.getByRole("link", { name: receiver.url }).click();
  await see(support, "invoice.paid (test)");
  await support.getByRole("link", { name: "Acme" }).click();
  await see(support.locator("#sessions"), "The portal");
  await press(support, "End sessions");
  await press(support, "End sessions");
  await see(support, "Nobody is signed in");
  await portal.getByRole("link", { name: "Events", exact: true }).click();
  await see(portal, "This session has ended");
  assert.deepEqual(faults, []);

  const refusal = page.waitForEvent("console", (message) => message.text().includes("frame-ancestors"));
  await page.goto("http://localhost:3001/settings/webhooks");
  await refusal;
});

test("a read-only portal offers no change, and a used link says so", async (t) => {
  const account = await site.newAccount();
  const { url } = await site.operator("POST", `/v1/accounts/${account.id}/sign-in-links`, { read_only: true });
  const page = await site.newPage(t);
  await page.goto(url);
  await see(page, "Read-only");
  assert.equal(await page.getByRole("button", { name: "Add destination" }).count(), 0);
  await page.goto(url);
  await see(page, "This link has expired or was used already");
});

test("the operator makes and revokes a service key", async (t) => {
  const page = await site.signIn(t, site.operatorKey, "/service-keys");
  await press(page, "Create key");
  await page.getByLabel("Name").fill("Prometheus");
  await page.getByLabel("Read the metrics").check();
  await press(page, "Create");
  const headers = { authorization: `Bearer ${await page.locator(".secret pre").textContent()}` };
  await press(page, "Done");
  assert.equal((await fetch(`${site.url}/metrics`, { headers })).status, 200);
  await page.getByRole("row", { name: "Prometheus" }).getByRole("button").click();
  await press(page, "Revoke");
  await see(page, "The key is revoked");
  assert.equal((await fetch(`${site.url}/metrics`, { headers })).status, 401);
});
