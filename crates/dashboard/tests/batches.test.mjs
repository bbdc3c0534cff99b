import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { press, see, useDashboard } from "./harness.mjs";

const site = useDashboard();

test("a spreadsheet is corrected by line and column, and becomes a ZIP", async (t) => {
  const account = await site.newAccount();
  const schema = { properties: { number: { type: "string" }, total: { type: "number" } } };
  await account.api("POST", "/v1/templates", { name: "Invoice", source: "{{ number }}: {{ total }}", schema });
  const page = await site.signIn(t, account.key, "/batches");
  await press(page, "Start a batch");
  const buffer = Buffer.from("\ufeffJanuary\r\nNumber;Total\r\n007;1.234\r\n008;5\r\n");
  await page.getByLabel("Rows").setInputFiles({ name: "rows.csv", mimeType: "text/csv", buffer });
  await press(page, "Start");
  await see(page, 'line 3, column 2 (Total): "1.234" could be 1.234 or 1234');
  await page.getByText("How the file is written").click();
  await page.getByLabel("Decimal").selectOption("comma");
  await press(page, "Start");

  await see(page, "2 of 2");
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: "Download ZIP" }).click()]);
  assert.match(readFileSync(await download.path(), "latin1"), /^PK.*007\.pdf.*008\.pdf.*manifest\.json/s);
});

test("an image is uploaded, shown and deleted", async (t) => {
  const { page } = await site.open(t, "/images");
  const buffer = Buffer.from('<svg xmlns="http://www.w3.org/2000/svg" width="30" height="20"><rect width="30" height="20"/></svg>');
  await page.getByLabel("Upload").setInputFiles({ name: "mark.svg", mimeType: "image/svg+xml", buffer });
  await see(page, "asset://asset_");
  assert.equal(await page.getByAltText("Image 1").evaluate((image) => image.decode().then(() => image.naturalWidth)), 30);
  await press(page, "Delete");
  await press(page, "Delete");
  await see(page, "No images yet");
});
