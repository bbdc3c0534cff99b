// The real server and a real browser. `useDashboard()` starts both once for a test file.
// The store is SQLite, or a new database on the PostgreSQL server in RENDERHOOK_TEST_POSTGRES.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { after, before } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import { chromium } from "playwright-core";

export const repository = (path) => fileURLToPath(new URL(`../../../${path}`, import.meta.url));
export const PROGRAM = process.env.RENDERHOOK_TEST_PROGRAM ?? repository("target/debug/renderhook");
/** Far longer than anything should take, so that a busy machine fails no test. */
export const TIMEOUT = 60_000;
const FLAGS = {
  listen: "127.0.0.1:0",
  "allow-egress": "127.0.0.0/8",
  "retry-schedule": "20ms,20ms,20ms,20ms,20ms,20ms,20ms",
  "probe-pause": "5ms",
};

export function findBrowser() {
  const names = ["chromium", "chromium-browser", "google-chrome", "microsoft-edge"];
  const paths = names.flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)));
  const executablePath = [...paths, "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"].find(existsSync);
  assert.ok(executablePath, "these tests need Chromium on PATH");
  return executablePath;
}

export function launchBrowser() {
  return chromium.launch({ executablePath: findBrowser() });
}

/** `api("POST", "/v1/keys", {name})` gives the JSON of a successful response. */
function client(url, key) {
  return async (method, path, body) => {
    const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };
    const response = await fetch(url + path, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    assert.ok(response.ok, `${method} ${path}: ${text}`);
    return text && JSON.parse(text);
  };
}

/** The variables that put a server on a PostgreSQL database of its own, if the tests are to use one. */
function databaseVariables() {
  const server = process.env.RENDERHOOK_TEST_POSTGRES;
  if (!server) return {};
  const name = `dashboard_${randomBytes(8).toString("hex")}`;
  const programs = execFileSync(repository("scripts/postgres.sh"), ["bin"], { encoding: "utf8" }).trim();
  execFileSync(join(programs, "psql"), ["--quiet", "--command", `CREATE DATABASE ${name}`, server]);
  const keys = ["MASTER", "OPERATOR", "PUBLISH"].map((kind) => [`RENDERHOOK_${kind}_KEY`, randomBytes(32).toString("hex")]);
  return { RENDERHOOK_DATABASE_URL: new URL(name, server).href, ...Object.fromEntries(keys) };
}

/** `renderhook serve` in a folder of its own. `flags` go over the ones above. */
export async function startServer(flags = {}) {
  const folder = mkdtempSync(join(tmpdir(), "renderhook-"));
  const variables = databaseVariables();
  const places = { data: join(folder, "data"), "files-url": `file://${folder}/files` };
  const args = Object.entries({ ...FLAGS, ...places, ...flags }).map(([name, value]) => `--${name}=${value}`);
  const child = spawn(PROGRAM, ["serve", ...args], { env: { ...process.env, ...variables }, stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(child, "exit");
  const log = [];
  const url = await new Promise((resolve, reject) => {
    exited.then(() => reject(new Error(`the server stopped:\n${log.join("\n")}`)), reject);
    createInterface({ input: child.stderr }).on("line", (line) => {
      log.push(line);
      const found = line.match(/listening on (http:\/\/[\d.:]+)/);
      if (found) resolve(found[1]);
    });
  });
  const operatorKey = variables.RENDERHOOK_OPERATOR_KEY ?? readFileSync(join(folder, "data/operator-key"), "utf8").trim();
  const operator = client(url, operatorKey);
  return {
    url,
    folder,
    operatorKey,
    operator,
    async newAccount(fields = {}) {
      const { id, api_key: key } = await operator("POST", "/v1/accounts", { name: "Test", ...fields });
      const publish = (data = {}, type = "render.succeeded") => operator("POST", "/v1/events", { account_id: id, type, data });
      return { id, key, api: client(url, key), publish };
    },
    async stop() {
      child.kill("SIGTERM");
      await exited;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

/** A destination that responds with `status` and `body`, and keeps what it was sent. */
export async function startReceiver(t) {
  const receiver = { status: 200, requests: [] };
  const server = createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    receiver.requests.push({ path: request.url, headers: request.headers, body, status: receiver.status });
    response.writeHead(receiver.status).end(receiver.body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return Object.assign(receiver, { url: `http://127.0.0.1:${server.address().port}/hooks` });
}

/** For a state with no signal to wait on: polls until `probe` returns something. */
export async function eventually(what, probe) {
  for (const deadline = Date.now() + TIMEOUT; Date.now() < deadline; await sleep(20)) {
    const found = await probe();
    if (found) return found;
  }
  assert.fail(`gave up waiting until ${what}`);
}

/** Gives the server of {@link startServer}, with `newPage`, `signIn` and `open`. */
export function useDashboard(flags) {
  const site = {
    /** The test fails if a script throws, the security policy is broken, or anything comes from elsewhere. */
    async newPage(t, options = {}) {
      const context = await site.browser.newContext({ baseURL: site.url, permissions: ["clipboard-read", "clipboard-write"], ...options });
      context.setDefaultTimeout(TIMEOUT);
      const page = await context.newPage();
      const errors = [];
      page.on("pageerror", (error) => errors.push(error.stack));
      page.on("console", (message) => /Content.Security.Policy/.test(message.text()) && errors.push(message.text()));
      page.on("request", (sent) => /^http/.test(sent.url()) && !sent.url().startsWith(site.url) && errors.push(sent.url()));
      t.after(async () => {
        await context.close();
        assert.deepEqual(errors, []);
      });
      return page;
    },
    async signIn(t, key, path, options) {
      const page = await site.newPage(t, options);
      assert.ok((await page.request.post("/v1/sign-in", { data: { api_key: key } })).ok());
      await page.goto(path);
      return page;
    },
    /** A new account, signed in at `path`. */
    async open(t, path, fields) {
      const account = await site.newAccount(fields);
      return { account, page: await site.signIn(t, account.key, path) };
    },
  };
  before(async () => {
    Object.assign(site, await startServer(flags));
    site.browser = await launchBrowser();
  });
  after(() => Promise.all([site.browser?.close(), site.stop?.()]));
  return site;
}

/** Clicks the one visible button with this name, in the open dialog if there is one. */
export async function press(page, name) {
  const dialog = page.getByRole("dialog");
  await ((await dialog.count()) ? dialog : page).getByRole("button", { name, exact: true }).click();
}

/** Waits until the text is on show. */
export function see(scope, text) {
  return scope.getByText(text).filter({ visible: true }).first().waitFor();
}

/** The server acts on the next write that matches, and the page never hears of it. */
export function loseResponse(page, url) {
  const lose = async (route) => {
    if (route.request().method() !== "POST") return route.fallback();
    await route.fetch();
    await route.abort();
    await page.unroute(url, lose);
  };
  return page.route(url, lose);
}

/** Waits until the field is marked as wrong, with this text beside it. */
export function seeFieldError(field, text) {
  const note = () => field.evaluate((control) => (control.ariaInvalid && control.ariaDescribedByElements[0]?.textContent) || "");
  return eventually(`a field says ${text}`, async () => text.test(await note()));
}

export const previewOf = (page) => page.frameLocator(".canvas iframe").frameLocator("iframe:only-child");
/** Types over all of a code box. `fill` selects behind the editor's back. */
export async function retype(box, text) {
  await box.press("ControlOrMeta+a");
  await box.page().keyboard.insertText(text);
}

/** The whole text of the code box that a label leads into. */
export const codeIn = (box) => box.evaluate((content) => content.getRootNode().host.value);
export const openTab = (page, name) => page.getByRole("tab", { name }).click();

/** Clicks the page's Download link, and gives the download. */
export async function download(page) {
  const started = page.waitForEvent("download");
  await page.getByRole("link", { name: "Download" }).click();
  return started;
}
