import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";

import { PROGRAM, eventually, press, see, useDashboard } from "./harness.mjs";

const site = useDashboard();

/** Runs `renderhook receive` as the account's destination, and gives the folder that it fills. */
async function receive(t, account) {
  // The secret comes first, and the receiver's address only once it has that.
  const webhook = await account.api("POST", "/v1/webhooks", { url: "http://127.0.0.1:1/" });
  const out = join(site.folder, "received");
  const env = { RENDERHOOK_API_KEY: account.key, RENDERHOOK_WEBHOOK_SECRET: webhook.secret };
  const args = ["receive", "--listen", "127.0.0.1:0", "--api", site.url, "--data", join(site.folder, "inbox"), "--out", out];
  const child = spawn(PROGRAM, args, { env, stdio: ["ignore", "pipe", "ignore"] });
  t.after(() => child.kill("SIGKILL"));
  const [line] = await once(createInterface({ input: child.stdout }), "line");
  await account.api("PATCH", `/v1/webhooks/${webhook.id}`, { url: line.match(/http:\S+/)[0] });
  return out;
}

async function download(page) {
  const started = page.waitForEvent("download");
  await page.getByRole("link", { name: "Download" }).click();
  return started;
}

test("an invoice goes from the gallery through the editor to the folder of renderhook receive", async (t) => {
  const { page, account } = await site.open(t, "/gallery", { monthly_credits: 50 });
  const out = await receive(t, account);
  await page.locator("#client-invoice").getByRole("button", { name: "Use this template" }).click();

  await page.getByRole("group", { name: "Your business" }).getByLabel("Name").fill("Møller & Söhne");
  await page.getByRole("group", { name: "Client", exact: true }).getByLabel("Name").fill("<Acme> Ltd");
  await page.getByLabel("Invoice number").fill("A-77");
  await page.getByRole("button", { name: "Remove row" }).first().click();
  await press(page, "Add row");
  await page.keyboard.type("Courier");
  await page.getByLabel("Unit price").last().fill("1.005");
  await press(page, "Preview with data");
  // 1,920.00 + 1,187.50 + 88.50 + 1.01, and 8.25% of that.
  await see(page.frameLocator(".canvas iframe").frameLocator("iframe:only-child"), "$3,460.76");
  await page.getByRole("tab", { name: "Colours and type" }).click();
  await page.getByLabel("Typeface").selectOption("Serif");
  await press(page, "Save");
  await see(page, "Saved, version 2");
  await page.reload();
  assert.equal(await page.getByLabel("Invoice number").inputValue(), "A-77");

  await press(page, "Export");
  await press(page, "Export PDF");
  const downloaded = await download(page);
  assert.equal(downloaded.suggestedFilename(), "Client invoice.pdf");
  const { items: [job, ...others] } = await account.api("GET", "/v1/pdf");
  assert.deepEqual([job.template.version, job.credit, others], [2, "settled", []]);
  const file = join(out, `${job.id}.pdf`);
  await eventually("the receiver has the file", () => existsSync(file));
  assert.deepEqual(readFileSync(file), readFileSync(await downloaded.path()));
  const text = execFileSync("pdftotext", [file, "-"], { encoding: "utf8" });
  for (const part of ["Møller & Söhne", "<Acme> Ltd", "A-77", "Courier", "$263.75", "$3,460.76"]) assert.ok(text.includes(part), part);
  assert.ok(!text.includes("Brand identity"));
  assert.match(execFileSync("pdffonts", [file], { encoding: "utf8" }), /Serif|Georgia/);
});

test("an unsaved design exports as an image without being saved, and a failure is explained", async (t) => {
  const { page, account } = await site.open(t, "/gallery", { monthly_credits: 1 });
  await page.locator("#link-card").getByRole("button", { name: "Use this template" }).click();
  await page.getByRole("tab", { name: "Source" }).click();
  const exportSource = async (source) => {
    await page.getByLabel("HTML with Jinja").fill(source);
    await press(page, "Export");
    await press(page, "Export image");
  };
  await exportSource("{{ gone }}");
  await see(page, "`gone` is undefined");

  await exportSource("<h1>{{ title }}</h1>");
  const png = readFileSync(await (await download(page)).path());
  assert.deepEqual([png.readUInt32BE(16), png.readUInt32BE(20)], [1200, 630]);
  assert.equal((await account.api("GET", "/v1/templates")).items[0].latest_version, 1);
  await press(page, "Export image");
  await see(page.getByRole("dialog").getByRole("alert"), /credit/);
});

test("exporting a design with a script asks whether to run it", async (t) => {
  const { page } = await site.open(t, "/gallery");
  await page.locator("#link-card").getByRole("button", { name: "Use this template" }).click();
  await page.getByRole("tab", { name: "Source" }).click();
  await page.getByLabel("HTML with Jinja").fill("<body><script>document.write(6 * 7)</script>");
  await press(page, "Export");
  await press(page, "Export PDF");
  await see(page.getByRole("dialog").getByRole("alert"), /Choose whether to run/);
  await page.getByLabel("This design has a script").selectOption("Run it");
  await press(page, "Export PDF");
  const file = await (await download(page)).path();
  assert.equal(execFileSync("pdftotext", [file, "-"], { encoding: "utf8" }).trim(), "42");
});
