// The official MCP client connects by signing in, with a person at the browser.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";

import { eventually, press, see, startReceiver, useDashboard } from "./harness.mjs";

const site = useDashboard();

/** Holds in memory what an assistant would store. */
function authProvider(redirectUrl) {
  const saved = {};
  return {
    saved,
    redirectUrl,
    clientMetadata: { client_name: "<i>Desk</i>", redirect_uris: [redirectUrl] },
    state: () => "the-state",
    clientInformation: () => saved.client,
    saveClientInformation: (client) => void (saved.client = client),
    tokens: () => saved.tokens,
    saveTokens: (tokens) => void (saved.tokens = tokens),
    codeVerifier: () => saved.verifier,
    saveCodeVerifier: (verifier) => void (saved.verifier = verifier),
    discoveryState: () => saved.discovery,
    saveDiscoveryState: (discovery) => void (saved.discovery = discovery),
    invalidateCredentials: () => void delete saved.tokens,
    redirectToAuthorization: (url) => void (saved.consentUrl = url.href),
  };
}

test("an assistant discovers, registers, is approved, renders, refreshes and is disconnected", async (t) => {
  const account = await site.newAccount();
  const callback = await startReceiver(t);
  const provider = authProvider(callback.url);
  const newTransport = () => new StreamableHTTPClientTransport(new URL("/mcp", site.url), { authProvider: provider });
  const first = newTransport();
  await assert.rejects(new Client({ name: "test", version: "1" }).connect(first), UnauthorizedError);

  // Not `site.newPage`, since this one is meant to leave the site.
  const page = await site.browser.newPage({ baseURL: site.url });
  t.after(() => page.close());
  await page.goto(provider.saved.consentUrl);
  await page.getByLabel("API key").fill(account.key);
  await press(page, "Sign in");
  await see(page, "Connect “<i>Desk</i>”?");
  await see(page, "a program on this computer");
  await press(page, "Allow");
  const { path } = await eventually("the browser has returned", () => callback.requests[0]);
  const returned = new URL(path, callback.url).searchParams;
  assert.equal(returned.get("state"), "the-state");
  await first.finishAuth(returned);

  const client = new Client({ name: "test", version: "1" });
  await client.connect(newTransport());
  t.after(() => client.close());
  const render = { name: "render", arguments: { output: "pdf", request: { html: "<h1>Hello</h1>" } } };
  const { structuredContent: job } = await client.callTool(render);
  assert.equal((await account.api("GET", "/v1/pdf")).items[0].id, job.id);

  const { refresh_token: spent } = provider.saved.tokens;
  provider.saved.tokens.access_token = "renderhook_at_expired";
  await client.listTools();
  assert.notEqual(provider.saved.tokens.refresh_token, spent);

  await page.goto("/assistants");
  await see(page, "<i>Desk</i>");
  await press(page, "Disconnect");
  await press(page, "Disconnect");
  await see(page, "No assistant is connected");
  await assert.rejects(client.callTool(render), UnauthorizedError);
});
