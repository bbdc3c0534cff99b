import assert from "node:assert/strict";
import { test } from "node:test";

import { Webhook } from "standardwebhooks";

import { verifyThirdsSignature } from "../../../sdk/node/verify-third.mjs";
import { eventually, press, see, startReceiver, useDashboard } from "./harness.mjs";

const site = useDashboard();

async function withDestination(t, suffix = "") {
  const receiver = await startReceiver(t);
  const account = await site.newAccount();
  const { id } = await account.api("POST", "/v1/webhooks", { url: receiver.url });
  const read = () => account.api("GET", `/v1/webhooks/${id}`);
  return { receiver, account, id, read, page: await site.signIn(t, account.key, `/webhooks/${id}${suffix}`) };
}

async function shownSecrets(page) {
  await see(page, "it is not shown again");
  const secrets = await page.locator(".secret pre").allTextContents();
  await press(page, "Done");
  return secrets;
}

test("a destination is refused with a clear message, then added and tested with the secret that was shown", async (t) => {
  const receiver = await startReceiver(t);
  const { page } = await site.open(t, "/webhooks");
  await see(page, `renderhook listen --api ${site.url}`);
  await press(page, "Add destination");
  await page.getByLabel("URL").fill(receiver.url.replace("//", "//user:password@"));
  await press(page, "Add");
  await see(page, "must not hold a user name or password");
  await page.getByLabel("URL").fill(receiver.url);
  await page.getByLabel("render.failed").check();
  await page.getByLabel("render.succeeded").check();
  await press(page, "Add");
  const [secret, standard] = await shownSecrets(page);
  await page.waitForURL(/wh_/);

  await page.goto("/webhooks");
  assert.deepEqual(await page.locator("article .tag").allTextContents(), ["render.failed", "render.succeeded"]);
  assert.ok(!(await page.content()).includes(secret));
  await page.getByRole("link", { name: "Deliveries and test" }).click();
  await press(page, "Send test event");
  await see(page, "The test was delivered");
  await page.getByRole("row", { name: /200 Delivered.*Test/ }).waitFor();
  const [{ body, headers }] = receiver.requests;
  assert.ok(verifyThirdsSignature(Buffer.from(body), headers["thirds-signature"], [secret]));
  assert.equal(new Webhook(standard).verify(body, headers).type, "render.succeeded");

  await press(page, "Send test event");
  await see(page, /once a minute. Try again in \d+ s/);
});

test("a failed test says why, and what to check, until a later attempt succeeds", async (t) => {
  const { page, receiver, account } = await withDestination(t);
  receiver.status = 401;
  await press(page, "Send test event");
  await see(page, "The test failed: Access refused");
  await see(page, "verifies the raw body");
  receiver.status = 200;
  await account.publish();
  await see(page, "Healthy");
  await page.getByText("The test failed").waitFor({ state: "detached" });
});

test("attempts appear by themselves without taking the focus, and replay sends what failed", async (t) => {
  const { page, receiver, account } = await withDestination(t);
  await page.getByRole("button", { name: "Recover missed…" }).focus();
  receiver.status = 500;
  const event = await account.publish();
  await page.getByRole("row", { name: /500 Server error.*8 of 8.*Out of attempts/ }).waitFor();
  await page.getByRole("img", { name: "Attempts: 0 succeeded, 8 failed" }).waitFor();
  assert.equal(await page.locator(":focus").textContent(), "Recover missed…");
  assert.equal(await page.locator(".bars rect.bad").first().evaluate((bar) => bar.getBBox().height > 0), true);

  await page.getByRole("link", { name: "Failed", exact: true }).click();
  await see(page, event.id);
  receiver.status = 200;
  await press(page, "Replay failed");
  await see(page, "Replayed 1 failed delivery");
  await see(page, "Nothing has run out of attempts");
  await page.getByRole("img", { name: "Attempts: 1 succeeded, 8 failed" }).waitFor();
});

test("one click repairs a destination that failures disabled", async (t) => {
  const { page, receiver, account, read } = await withDestination(t);
  receiver.status = 503;
  const events = [await account.publish()];
  await eventually("one is out of attempts", async () => (await read()).failure_count === 8);
  for (let count = 0; count < 7; count++) events.push(await account.publish());
  await see(page, "Disabled after fifty failures");
  events.push(await account.publish());

  await page.goto("/webhooks");
  await see(page, /[1-9] failed, [1-9] skipped while it was disabled/);
  receiver.status = 200;
  await press(page, "Enable and send everything");
  await see(page, `Sending ${events.length} events now`);
  const arrived = () => receiver.requests.filter(({ status }) => status === 200).map(({ headers }) => headers["webhook-id"]);
  await eventually("all have arrived", () => arrived().length >= events.length);
  assert.deepEqual(arrived().sort(), events.map(({ id }) => id).sort());
  await see(page, "Healthy");
});

test("a destination is edited, rotated, disabled, enabled, recovered and deleted", async (t) => {
  const { page, receiver, account, id, read } = await withDestination(t, "/settings");
  const url = `${receiver.url}?a=&lt;&b=%22%3E%3Cimg/src=x%3E`;
  await page.getByLabel("URL").fill(decodeURI(url));
  await page.getByLabel("render.failed").uncheck();
  await press(page, "Save");
  await page.getByRole("heading", { name: url }).waitFor();
  assert.deepEqual((await read()).events, ["render.cancelled", "render.succeeded"]);
  assert.equal(await page.getByLabel("URL").inputValue(), url);

  await press(page, "Rotate secret");
  await press(page, "Rotate secret");
  const [secret] = await shownSecrets(page);
  assert.ok(secret.startsWith((await read()).display_prefix));
  await see(page, "The previous one signs too");

  await press(page, "Disable");
  await see(page, "Disabled. Its waiting deliveries are held");
  const missed = await account.publish();
  await page.goto(`/webhooks/${id}`);
  await press(page, "Enable");
  await press(page, "Recover missed…");
  await press(page, "Recover");
  await see(page, "Recovered 1 missed event");
  await eventually("it has arrived", () => receiver.requests[0]?.headers["webhook-id"] === missed.id);

  await page.getByRole("link", { name: "Settings" }).click();
  await press(page, "Delete");
  await page.keyboard.press("Escape");
  await read();
  await press(page, "Delete");
  await press(page, "Delete");
  await see(page, "No destinations yet");
  await see(page, "The destination is deleted");
});

test("what a destination missed while it was disabled is counted, and one click sends it", async (t) => {
  const { page, receiver, account, id } = await withDestination(t);
  await account.api("POST", `/v1/webhooks/${id}/disable`);
  await Promise.all(Array.from({ length: 100 }, () => account.publish()));
  await see(page, "So far: 100 skipped");
  await press(page, "Enable");
  await see(page, "Missed events");
  await see(page, "Some events have not arrived");
  await press(page, "Send everything now");
  await see(page, "Sending 100 events now");
  await eventually("all have arrived", () => receiver.requests.length === 100);
  await see(page, "Healthy");
});

test("options and headers are saved and sent, and no page shows a header's value", async (t) => {
  const { page, receiver, account, id } = await withDestination(t, "/settings");
  await page.getByLabel("Description").fill("Billing <b>");
  await page.getByLabel("Rate limit").fill("50");
  await page.getByLabel("Keep responses").check();
  await press(page, "Save options");
  await see(page, "Billing <b>");
  await press(page, "Add header");
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("Name").fill("Host");
  await dialog.getByLabel("Value").fill("s3cret-key");
  await press(page, "Add");
  await see(page, "cannot be set");
  await dialog.getByLabel("Name").fill("X-Key#1");
  await press(page, "Add");
  await see(page, "X-Key#1: •");
  await press(page, "Set basic auth");
  await dialog.getByLabel("User name").fill("ada");
  await dialog.getByLabel("Password").fill(" pä:ss ");
  await press(page, "Set");
  await see(page, "Authorization: •");
  await account.publish();
  const { headers } = await eventually("it has arrived", () => receiver.requests[0]);
  assert.equal(headers.authorization, `Basic ${Buffer.from("ada: pä:ss ").toString("base64")}`);
  assert.equal(headers["x-key#1"], "s3cret-key");
  await page.reload();
  assert.ok(!(await page.content()).includes("s3cret"));

  await press(page, "Remove X-Key#1");
  await press(page, "Remove");
  await see(page, "The header is removed");
  const settings = { description: "Billing <b>", rate_limit: 50, keep_responses: true, payload: "envelope", svix_headers: false, headers: { Authorization: null } };
  assert.deepEqual(await account.api("GET", `/v1/webhooks/${id}/settings`), settings);
  await page.getByLabel("URL").fill((await startReceiver(t)).url);
  await press(page, "Save");
  await see(page, "The headers were for the old server");
});

test("a rotation whose response is lost gives the same secret at the next click, even after a reload", async (t) => {
  const { page, read } = await withDestination(t, "/settings");
  let lost;
  const loseResponse = async (route) => {
    lost = await (await route.fetch()).text();
    await route.abort();
  };
  await page.route("**/rotate", loseResponse, { times: 1 });
  const rotate = async () => {
    await press(page, "Rotate secret");
    await press(page, "Rotate secret");
  };
  await rotate();
  await see(page, "Check your connection");
  await page.reload();
  await rotate();
  const [secret] = await shownSecrets(page);
  assert.ok(lost.includes(secret) && secret.startsWith((await read()).display_prefix));
  await rotate();
  assert.notEqual((await shownSecrets(page))[0], secret);
});
