import assert from "node:assert/strict";
import { test } from "node:test";

import { eventually, press, see, startReceiver, useDashboard } from "./harness.mjs";

const site = useDashboard({ "retry-schedule": "1h,1h,1h,1h,1h,1h,1h" });

test("events are filtered by type, time and id, and the filter follows to older pages", async (t) => {
  const account = await site.newAccount();
  const page = await site.signIn(t, account.key, "/events", { timezoneId: "Asia/Kolkata" });
  await see(page, "No events yet");
  const first = await account.publish({ n: "first" }, "render.failed");
  await see(page, '{"n":"first"}');
  for (let n = 0; n < 26; n++) await account.publish({ n });

  await page.getByLabel("Type").selectOption("render.succeeded");
  await page.waitForURL("/events?type=render.succeeded");
  await page.getByRole("link", { name: "Older" }).click();
  await page.waitForURL(/cursor/);
  assert.deepEqual(await page.locator("tbody code").allTextContents(), ['{"n":0}']);

  await page.getByLabel("Before").fill("2020-02-03T10:00");
  await press(page, "Filter");
  await see(page, "No events match");
  assert.equal(new URL(page.url()).searchParams.get("until"), "2020-02-03T04:30:00.000Z");
  assert.equal(await page.getByLabel("Before").inputValue(), "2020-02-03T10:00");

  await page.getByLabel("Search").fill(` ${first.id}`);
  await press(page, "Filter");
  await page.waitForURL(`/events/${first.id}`);
});

test("an event shows its body as text, and its delivery state at each destination", async (t) => {
  const good = await startReceiver(t);
  const bad = await startReceiver(t);
  const account = await site.newAccount();
  bad.status = 500;
  await account.api("POST", "/v1/webhooks", { url: good.url });
  const failing = await account.api("POST", "/v1/webhooks", { url: bad.url });
  await account.api("POST", "/v1/webhooks", { url: `${good.url}/other`, events: ["render.failed"] });
  const event = await account.publish({ note: "</pre><script>throw 1</script>", é: [] });
  await eventually("it has arrived", () => good.requests.length);

  const page = await site.signIn(t, account.key, "/events");
  await page.getByRole("row", { name: /<script>.*1 waiting 1 delivered/ }).getByRole("link").click();
  await see(page, '"note": "</pre><script>throw 1</script>"');
  await page.getByRole("button", { name: "Copy the exact body" }).click();
  await page.locator(".copied").waitFor();
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), good.requests[0].body);
  const at = (url) => page.getByRole("article", { name: url, exact: true });
  await see(at(good.url), "200 Delivered");
  await see(at(bad.url), /Next attempt in (5\d min|1 h)/);
  await see(at(`${good.url}/other`), "It does not take this type");

  await page.goto(`/webhooks/${failing.id}`);
  await page.getByRole("row", { name: /500 Server error.*1 of 8.*in (5\d min|1 h)/ }).getByRole("link").click();
  await page.waitForURL(`/events/${event.id}`);
});

test("support finds an invoice, reads the refusal, sends it again and erases it", async (t) => {
  const [receiver, account] = [await startReceiver(t), await site.newAccount()];
  Object.assign(receiver, { status: 422, body: "<b>Unknown customer</b>" });
  const { id } = await account.api("POST", "/v1/webhooks", { url: receiver.url, settings: { keep_responses: true } });
  const invoice = { account_id: account.id, type: "render.failed", data: { to: "Müller" }, reference: "INV-17" };
  const event = await site.operator("POST", "/v1/events", invoice);
  await account.publish({ note: "replaces INV-17" });
  const page = await site.signIn(t, account.key, "/events");
  const search = async (text) => {
    await page.getByLabel("Search").fill(text);
    await press(page, "Filter");
    await page.waitForURL((url) => url.searchParams.get("q") === text);
    return page.locator("tbody code").allTextContents();
  };
  assert.deepEqual(await search("INV-17"), ['{"to":"Müller"}']);
  await page.getByRole("link", { name: "Search the data" }).click();
  await see(page, "replaces INV-17");
  assert.deepEqual(await search("MÜLLER"), ['{"to":"Müller"}']);
  await page.getByRole("link", { name: "render.failed" }).click();
  await see(page, "<b>Unknown customer</b>");
  await press(page, "Show as curl");
  await see(page, `id=${event.id}`);
  await press(page, "Done");

  receiver.status = 200;
  await account.api("PATCH", `/v1/webhooks/${id}`, { url: `${receiver.url}/new` });
  await press(page, "Send again");
  await see(page, "200 Delivered");
  await see(page, `Sent to ${receiver.url}`);
  await account.api("POST", `/v1/webhooks/${id}/disable`);
  await page.reload();
  await press(page, "Enable and send");
  await press(page, "Enable and send");
  await page.getByText("200 Delivered").nth(1).waitFor();
  await account.api("DELETE", `/v1/webhooks/${id}`);
  await page.reload();
  await see(page, "This destination has been deleted");
  await see(page, "200 Delivered");

  await press(page, "Erase");
  await press(page, "Erase");
  await see(page, "The event is erased");
  assert.deepEqual(await search("Müller"), []);
});

test("rows wait while the pointer is on them, the way back keeps the filter, and a body is copied exactly", async (t) => {
  const account = await site.newAccount();
  const data = '{"a":\r\n1}';
  const headers = { authorization: `Bearer ${site.operatorKey}`, "content-type": "application/json" };
  await fetch(`${site.url}/v1/events`, { method: "POST", headers, body: `{"account_id":"${account.id}","type":"render.failed","data":${data}}` });
  const page = await site.signIn(t, account.key, "/events?type=render.failed");
  await page.locator("tbody tr").hover();
  await account.publish({ n: "newer" }, "render.failed");
  await page.locator("table.held").waitFor();
  assert.equal(await page.locator("tbody tr").count(), 1);
  await page.getByRole("heading").hover();
  await see(page, "newer");

  await page.locator("tbody a").last().click();
  await page.waitForURL(/evt_/);
  // As over plain HTTP.
  await page.evaluate(() => (navigator.clipboard.writeText = undefined));
  await page.getByRole("button", { name: "Copy the exact body" }).click();
  await page.locator(".copied").waitFor();
  assert.ok((await page.evaluate(() => navigator.clipboard.readText())).endsWith(`"data":${data}}`));
  await page.locator(".back").click();
  await page.waitForURL("/events?type=render.failed");
});
