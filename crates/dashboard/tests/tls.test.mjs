// The server behind a proxy that ends TLS, as it is deployed.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { request } from "node:http";
import { createServer } from "node:https";
import { test } from "node:test";

import { TIMEOUT, launchBrowser, press, see, startServer } from "./harness.mjs";

test("behind a TLS proxy, a link's cookie is secure, and carries a write and the sign-out", async (t) => {
  const options = "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -days 1 -keyout -".split(" ");
  const pem = execFileSync("openssl", options, { stdio: ["ignore", "pipe", "ignore"] });
  const proxy = createServer({ key: pem, cert: pem }, (incoming, outgoing) => {
    const forwarded = request(server.url + incoming.url, { method: incoming.method, headers: incoming.headers });
    forwarded.on("response", (response) => response.pipe(outgoing.writeHead(response.statusCode, response.headers)));
    incoming.pipe(forwarded.on("error", () => outgoing.destroy()));
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close().closeAllConnections());
  const origin = `https://127.0.0.1:${proxy.address().port}`;
  const server = await startServer({ "public-url": origin });
  t.after(() => server.stop());
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const page = await browser.newPage({ baseURL: origin, ignoreHTTPSErrors: true });
  page.setDefaultTimeout(TIMEOUT);

  const account = await server.newAccount();
  await page.goto((await server.operator("POST", `/v1/accounts/${account.id}/sign-in-links`, { scope: "account" })).url);
  await page.waitForURL("/webhooks");
  const cookies = (await page.context().cookies()).map(({ name, secure, httpOnly, sameSite }) => [name, secure, httpOnly, sameSite]);
  assert.deepEqual(cookies, [["__Host-thirds_session", true, true, "Lax"]]);
  await page.goto("/templates");
  await press(page, "Start from scratch");
  await see(page, "Up to date");
  await press(page, "Sign out");
  await page.waitForURL("/sign-in");
  assert.deepEqual(await page.context().cookies(), []);
});
