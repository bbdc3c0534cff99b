import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { execFileSync } from "node:child_process";
import { createHmac } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import process from "node:process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { verifyThirdsSignature } from "../node/verify-third.mjs";

const root = fileURLToPath(new URL("../..", import.meta.url));
const text = '{"name":"Zoë"}';
const body = Buffer.from(text);

function sign(secret, time = Math.floor(Date.now() / 1000)) {
  return `t=${time},v1=${createHmac("sha256", secret).update(`${time}.${text}`).digest("hex")}`;
}

test("decides each shared vector", () => {
  const vectors = JSON.parse(readFileSync(join(root, "crates/signature/tests/signature-vectors.json")));
  assert.ok(vectors.length > 0);
  for (const { name, valid, header, secrets, now, body_base64 } of vectors) {
    assert.equal(verifyThirdsSignature(Buffer.from(body_base64, "base64"), header, secrets, now), valid, name);
  }
});

test("takes each form of raw body, on the real clock", () => {
  for (const raw of [body, text, new Uint8Array(body), new Uint8Array(body).buffer]) {
    assert.equal(verifyThirdsSignature(raw, sign("secret"), ["secret"]), true);
  }
  assert.equal(verifyThirdsSignature(body, sign("secret", 1), ["secret"]), false);
  assert.equal(verifyThirdsSignature(body, sign("secret", 1), ["secret"], NaN), false);
});

test("parsed JSON throws a clear error", () => {
  for (const parsed of [JSON.parse(text), [], undefined]) {
    assert.throws(() => verifyThirdsSignature(parsed, "", ["secret"]), /TypeError: .*not parsed JSON/);
  }
});

test("no header makes it throw", () => {
  for (const header of [undefined, null, 7, {}, [sign("secret")], "\ud800", "t=,v1=", "t=1e9,v1=a"]) {
    assert.equal(verifyThirdsSignature(body, header, ["secret"]), false);
  }
});

test("a lone secret is one secret, and an unset one is none", () => {
  assert.equal(verifyThirdsSignature(body, sign("secret"), "secret"), true);
  assert.equal(verifyThirdsSignature(body, sign("s"), "secret"), false);
  assert.equal(verifyThirdsSignature(body, sign(""), [undefined, null, ""]), false);
  assert.throws(() => verifyThirdsSignature(body, sign(""), undefined), /secrets must be/);
});

test("the package installs, runs and carries its types", (t) => {
  const cwd = mkdtempSync(join(tmpdir(), "renderhook-verify-"));
  t.after(() => rmSync(cwd, { recursive: true }));
  const env = { ...process.env, PATH: join(root, "node_modules/.bin") + delimiter + process.env.PATH };
  const run = (program, ...args) => execFileSync(program, args, { cwd, env, encoding: "utf8" }).trim();

  writeFileSync(join(cwd, "package.json"), "{}");
  const archive = run("npm", "pack", "--silent", join(root, "sdk/node"));
  run("npm", "install", "--silent", "--offline", "--no-audit", `./${archive}`);
  const use = `import { verifyThirdsSignature } from "renderhook-verify";
    console.log(verifyThirdsSignature('${text}', "${sign("secret", 5)}", ["secret"], 5));
    // @ts-expect-error The types refuse a parsed body.
    export const misuse = () => verifyThirdsSignature({}, "", []);`;
  writeFileSync(join(cwd, "use.mjs"), use);
  assert.equal(run("node", "use.mjs"), "true");
  run("tsc", "use.mjs", "--allowJs", "--checkJs", "--strict", "--noEmit", "--module", "nodenext");
});
