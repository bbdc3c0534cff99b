// Clients that are generated from the server's OpenAPI document, with default flags, compile and make a render.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { copyFileSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { promisify } from "node:util";

import { startServer } from "../../../crates/dashboard/tests/harness.mjs";

const HERE = import.meta.dirname;
// Below this folder, so that the generated code finds its libraries.
const OUT = join(HERE, "out");
const PATH = [join(HERE, "node_modules/.bin"), join(HERE, "../../../.venv/bin"), process.env.PATH].join(":");
let server;
let env;

const run = (program, ...args) => promisify(execFile)(program, args, { cwd: OUT, env }).catch((error) => assert.fail(error.message + error.stdout));

before(async () => {
  server = await startServer();
  env = { ...process.env, PATH, API_URL: server.url, API_KEY: (await server.newAccount()).key };
  rmSync(OUT, { recursive: true, force: true });
  mkdirSync(OUT);
  writeFileSync(join(OUT, "openapi.json"), await (await fetch(`${server.url}/v1/openapi.json`)).text());
});
after(async () => {
  await server.stop();
  rmSync(OUT, { recursive: true });
});

test("openapi-typescript", async () => {
  await run("openapi-typescript", "openapi.json", "--output", "schema.d.ts");
  copyFileSync(join(HERE, "render.ts"), join(OUT, "render.ts"));
  await run("tsc", "--strict", "--module", "nodenext", "--target", "es2023", "--types", "node", "render.ts");
  assert.equal((await run("node", "render.js")).stdout, "%PDF-\nPNG\n");
});

test("openapi-python-client", async () => {
  const { stdout, stderr } = await run("openapi-python-client", "generate", "--path", "openapi.json");
  // It only warns of an operation or a model that it leaves out.
  assert.doesNotMatch(stdout + stderr, /will not be generated|unable to/i);
  await run("python", "-m", "compileall", "-q", "renderhook-client");
  copyFileSync(join(HERE, "render.py"), join(OUT, "renderhook-client/render.py"));
  assert.equal((await run("python", "renderhook-client/render.py")).stdout, "%PDF-\nPNG\n");
});
