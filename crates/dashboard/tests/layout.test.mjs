import assert from "node:assert/strict";
import { test } from "node:test";

import { eventually, press, startReceiver, useDashboard } from "./harness.mjs";

const site = useDashboard({ "retry-schedule": "1h,1h,1h,1h,1h,1h,1h" });

/** What is wider than its place, and names that are cut to a few letters. */
function misfits() {
  const spills = [document.documentElement, ...document.querySelectorAll(".card:has(> table)")].filter((it) => it.scrollWidth > it.clientWidth);
  const cut = [...document.querySelectorAll("td .clip")].filter((it) => it.scrollWidth > it.clientWidth && it.clientWidth < 160);
  return [...spills, ...cut].map((element) => `${element.nodeName} ${element.className}`);
}

test("every page fits a phone, a small window and a laptop, however long its text", async (t) => {
  const receiver = await startReceiver(t);
  const [name, type, reference] = ["N".repeat(200), "t".repeat(100), "R".repeat(200)];
  const account = await site.newAccount({ name, external_id: "e".repeat(200), monthly_credits: 5 });
  receiver.status = 500;
  await site.operator("POST", "/v1/event-types", { name: type });
  await site.operator("POST", "/v1/service-keys", { name, scopes: ["publish", "accounts", "act", "read", "metrics"] });
  const { id } = await account.api("POST", "/v1/webhooks", { url: `${receiver.url}/${"u".repeat(500)}`, events: [type] });
  await account.api("POST", "/v1/keys", { name });
  await account.api("POST", "/v1/brand-kits", { name });
  const template = await account.api("POST", "/v1/templates", { name, source: "Hello" });
  const job = await account.api("POST", "/v1/image", { html: "Hello", reference, image: { format: "png" } });
  const batch = await account.api("POST", "/v1/batches", { template_id: template.id, format: "pdf", rows: [{}] });
  const event = await site.operator("POST", "/v1/events", { account_id: account.id, type, reference, data: { text: "x".repeat(2000) } });
  await eventually("it has failed", async () => (await account.api("GET", `/v1/webhooks/${id}`)).failure_count);

  const client = await site.operator("POST", "/oauth/register", { client_name: name.slice(0, 100), redirect_uris: [receiver.url] });
  const consent = new URLSearchParams({
    ...{ response_type: "code", client_id: client.client_id, redirect_uri: receiver.url },
    ...{ code_challenge: "c".repeat(43), code_challenge_method: "S256" },
  });

  const widths = [1280, 920, 360];
  const details = [`webhooks/${id}`, `events/${event.id}`];
  const own = [...details, `webhooks/${id}/settings`, `templates/${template.id}`, `renders/${job.id}`, `batches/${batch.id}`, `oauth/authorize?${consent}`];
  const support = [`event-search?q=${reference}`, `accounts/${account.id}`, ...["events", ...details].map((path) => `accounts/${account.id}/${path}`)];
  for (const [key, paths] of [[account.key, own], [site.operatorKey, support]]) {
    const page = await site.signIn(t, key, "/", { viewport: { width: 360, height: 700 } });
    await press(page, "Menu");
    const sections = await page.locator("#menu").getByRole("link").evaluateAll((links) => links.map(({ href }) => href));
    assert.ok(sections.length > 5);
    for (const path of [...sections, ...paths]) {
      assert.ok((await page.goto(path)).ok(), path);
      // Back and forth, since each change of size takes a while.
      for (const width of widths.reverse()) {
        await page.setViewportSize({ width, height: 700 });
        assert.deepEqual(await page.evaluate(misfits), [], `${path} at ${width} px`);
      }
    }
  }
});
