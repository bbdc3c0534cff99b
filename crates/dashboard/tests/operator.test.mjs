import assert from "node:assert/strict";
import { test } from "node:test";

import { eventually, press, see, seeFieldError, startReceiver, useDashboard } from "./harness.mjs";

const site = useDashboard();

test("the operator creates, meters, opens, suspends and erases an account", async (t) => {
  const page = await site.signIn(t, site.operatorKey, "/accounts");
  await press(page, "Create account");
  await page.getByRole("dialog").getByLabel("Name").fill("<i>Acme</i> 100%");
  await press(page, "Create");
  const key = await page.locator(".secret pre").textContent();
  await press(page, "Done");
  await page.waitForURL(/acct_/);
  const path = `/v1${new URL(page.url()).pathname}`;
  await site.operator("PATCH", path, { monthly_credits: 7 });
  await page.getByLabel("Name").first().fill("<i>Acme</i> 100% Müller");
  await press(page, "Save");
  await see(page, "Of 7 this month");
  await site.operator("PATCH", path, { monthly_credits: 8 });
  await page.getByLabel("Credits a month").fill("50");
  await press(page, "Save");
  await seeFieldError(page.getByLabel("Credits a month"), /it is now “8”/);
  await press(page, "Save");
  await see(page, "Of 50 this month");
  const owner = await site.signIn(t, key, "/keys");
  await see(owner, "50 of 50 credits left");
  await owner.request.post("/v1/pdf", { headers: { authorization: `Bearer ${key}` }, data: { html: "Hello" } });
  await page.reload();
  assert.deepEqual(await page.locator(".figure").allTextContents(), ["1", "1", "1"]);
  await see(page.locator("#keys"), key.slice(0, 16));

  await press(page, "Create sign-in link");
  await press(page, "Create");
  const customer = await site.newPage(t);
  await customer.goto(await page.locator(".secret pre").textContent());
  await see(customer, "<i>Acme</i> 100%");
  await press(page, "Done");

  await page.goto("/accounts");
  await page.getByLabel("Name or id").fill("% MÜLLER");
  await press(page, "Search");
  await page.waitForURL(/q=/);
  await page.locator("tbody a").click();
  await press(page, "Suspend");
  await press(page, "Suspend");
  await see(page, "The account is suspended");
  await press(page, "Erase");
  await press(page, "Erase");
  await see(page, "The account is erased");
  assert.doesNotMatch(await page.locator("main").innerText(), /Müller/);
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

test("the backlog puts a live outage before dead destinations, has pages, and leads from each total to its customers", async (t) => {
  const receiver = await startReceiver(t);
  receiver.status = 503;
  const live = await site.newAccount({ name: "Lïve" });
  await live.api("POST", "/v1/webhooks", { url: `${receiver.url}/live` });
  await live.publish();
  for (const name of ["Dead 1", "Dead 2", "Dead 3"]) {
    const dead = await site.newAccount({ name });
    for (let n = 0; n < 9; n++) await dead.api("POST", "/v1/webhooks", { url: receiver.url });
    await Promise.all(Array.from({ length: 8 }, () => dead.publish()));
    await eventually("all are disabled", async () => (await dead.api("GET", "/v1/webhooks")).data.every(({ status }) => status === "disabled"));
  }
  const page = await site.signIn(t, site.operatorKey, "/backlog");
  const names = () => page.locator("tbody .clip > a").allTextContents();
  const follow = async (name, url) => {
    await page.getByRole("link", { name }).first().click();
    await page.waitForURL(url);
    return names();
  };
  const first = await names();
  const all = [...first, ...(await follow("Next", /cursor/))];
  assert.deepEqual([first.length, first[0], all.filter((name) => name.startsWith("Dead")).length], [25, "Lïve", 27]);
  assert.deepEqual(new Set(await follow(/^Held/, /held/)), new Set(["Dead 1", "Dead 2", "Dead 3"]));
  await follow(/^Failed/, /failed/);
  await page.getByRole("searchbox").fill("LÏVE");
  await press(page, "Search");
  await page.waitForURL(/view=failed&q=/);
  assert.deepEqual(await names(), ["Lïve"]);
  await follow(`${receiver.url}/live`, /wh_/);
  await see(page, "503 Server error");
  await follow("Failed", /outcome=failed/);
  assert.equal(await page.locator(".tabs [aria-current]").textContent(), "Failed");
});
