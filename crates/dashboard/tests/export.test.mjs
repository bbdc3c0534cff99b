import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";

import { PROGRAM, download, eventually, loseResponse, openTab, press, previewOf, retype, see, seeFieldError, useDashboard } from "./harness.mjs";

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
  await page.getByRole("group", { name: "Line items" }).getByLabel("Unit price").last().fill("1.005");
  await press(page, "Preview with data");
  // 1,920.00 + 1,187.50 + 88.50 + 1.01, and 8.25% of that.
  await see(previewOf(page), "$3,460.76");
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
  await openTab(page, "Source");
  const exportSource = async (source) => {
    await retype(page.getByLabel("HTML with Jinja"), source);
    await press(page, "Export");
    await press(page, "Export image");
  };
  await exportSource("{{ gone }}");
  await see(page, "`gone` is undefined");

  await exportSource("<p>&#x30000;");
  await see(page.getByRole("dialog").getByRole("alert"), "U+30000");
  await page.getByLabel("Sharpness").selectOption("2×");
  await see(page, "2400 × 1260");
  await press(page, "Close");

  // The link must not ask about the unsaved edits, nor expire, nor lose the name.
  page.on("dialog", (dialog) => assert.fail(dialog.type()));
  await page.getByLabel("Template name").fill("請求書/1");
  await loseResponse(page, "**/v1/image");
  await exportSource("<h1>{{ title }}</h1>");
  await see(page, "Check your connection");
  await press(page, "Export image");
  const file = await download(page);
  assert.equal(file.suggestedFilename(), "請求書-1.png");
  assert.doesNotMatch(file.url(), /downloads/);
  const png = readFileSync(await file.path());
  assert.deepEqual([png.readUInt32BE(16), png.readUInt32BE(20)], [2400, 1260]);
  await see(page, "0 of 1 credits left");
  assert.equal((await account.api("GET", "/v1/templates")).items[0].latest_version, 1);
  await press(page, "Export image");
  await see(page.getByRole("dialog").getByRole("alert"), /credit/);
});

test("exporting a design with a script asks whether to run it", async (t) => {
  const { page } = await site.open(t, "/gallery");
  await page.locator("#link-card").getByRole("button", { name: "Use this template" }).click();
  await openTab(page, "Source");
  await retype(page.getByLabel("HTML with Jinja"), "<body><script>document.write(6 * 7)</script>");
  await press(page, "Export");
  await press(page, "Export PDF");
  await see(page.getByRole("dialog").getByRole("alert"), /Choose whether to run/);
  await page.getByLabel("This design has a script").selectOption("Run it");
  await press(page, "Export PDF");
  const file = await (await download(page)).path();
  assert.equal(execFileSync("pdftotext", [file, "-"], { encoding: "utf8" }).trim(), "42");
});

test("a number or a date is used as it was typed, or else is marked and blocks the export", async (t) => {
  const { page, account } = await site.open(t, "/gallery");
  page.on("dialog", (dialog) => dialog.accept());
  await page.locator("#client-invoice").getByRole("button", { name: "Use this template" }).click();
  const field = (label) => page.getByLabel(label).first();
  const isRefused = async (label, text) => {
    await press(page, "Export");
    await press(page, "Export PDF");
    await page.getByRole("dialog").waitFor({ state: "hidden" });
    await seeFieldError(field(label), text);
  };
  await field("Unit price").fill("");
  await page.keyboard.type("19,99");
  await field("Unit price").hover();
  await page.mouse.wheel(0, 100);
  await field(/^Discount$/).fill("10%");
  await page.keyboard.press("Tab");
  // 19.99 + 1,920.00 + 1,187.50 + 88.50, less a tenth, and 8.25% of that.
  await see(previewOf(page), "$3,133.18");
  assert.equal(await field("Unit price").inputValue(), "19.99");

  for (const [label, typed, reason, valid] of [
    ["Unit price", "1,234", /two things. Write 1234 or 1.234/, "1.234,50"],
    [/^Discount$/, "9000", /more than there is to pay/, ""],
    ["Currency", "eur", /^[^[]*capital letters/, "EUR"],
    ["Locale", "dk", /Write a language/, "da"],
    ["Due date", "0027-02-01", /four digits/, ""],
  ]) {
    await field(label).fill(typed);
    await isRefused(label, reason);
    await field(label).fill(valid);
  }
  await field("Due date").pressSequentially("02");
  await isRefused("Due date", /incomplete/);
  await field("Due date").blur();
  await field("Due date").pressSequentially("02302027");
  await isRefused("Due date", /does not exist/);
  await page.reload();
  await isRefused("Due date", /does not exist/);
  assert.deepEqual((await account.api("GET", "/v1/pdf")).items, []);
});

test("a long invoice keeps its place as rows are moved, removed and edited, with Save in reach", async (t) => {
  const account = await site.newAccount();
  const { source, schema, sample } = await account.api("GET", "/v1/gallery/client-invoice");
  const { id } = await account.api("POST", "/v1/templates", { source });
  const page = await site.signIn(t, account.key, `/templates/${id}`);
  const items = Array.from({ length: 60 }, (_, index) => ({ description: `Item ${index + 1}`, quantity: 1, unit_price: 1 }));
  await retype(page.getByLabel("Data (JSON)"), JSON.stringify({ ...sample, items }));
  await openTab(page, "Source");
  await retype(page.getByLabel("JSON Schema"), JSON.stringify(schema));
  await openTab(page, "Data");
  await previewOf(page).getByText("Item 60").scrollIntoViewIfNeeded();
  const previewPlace = () => previewOf(page).locator("html").evaluate(() => scrollY);
  const scrolled = await previewPlace();

  const row = (number) => page.locator(".data-list li").nth(number - 1);
  await row(30).getByRole("button", { name: "Move row up" }).click();
  const place = await page.evaluate(() => scrollY);
  await row(29).getByLabel("Description").fill("Moved");
  await see(previewOf(page), "Moved");
  assert.ok(scrolled > 1000 && (await previewPlace()) === scrolled);
  await row(30).getByRole("button", { name: "Remove row" }).dblclick();
  assert.ok(Math.abs((await page.evaluate(() => scrollY)) - place) < 720);
  const descriptions = await page.locator(".data-list").getByLabel("Description").evaluateAll((all) => all.map(({ value }) => value));
  assert.deepEqual([descriptions.length, ...descriptions.slice(27, 30)], [59, "Item 28", "Moved", "Item 31"]);
  const { y } = await page.locator("#save").boundingBox();
  assert.ok(y >= 0 && y < 100);
});

test("an e-invoice keeps its XML through an edit", async (t) => {
  const { page } = await site.open(t, "/gallery");
  await page.locator("#e-invoice").getByRole("button", { name: "Use this template" }).click();
  await openTab(page, "Colours and type");
  await page.getByLabel("Typeface").selectOption("Serif");
  await press(page, "Export");
  await press(page, "Export PDF");
  assert.match(execFileSync("pdfdetach", ["-list", await (await download(page)).path()], { encoding: "utf8" }), /factur-x.xml/);
});
