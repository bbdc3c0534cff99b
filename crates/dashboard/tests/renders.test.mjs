import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { press, see, useDashboard } from "./harness.mjs";

const site = useDashboard({ "render-timeout": "5m" });

test("a PDF appears by itself, uses a credit, downloads, and can be deleted", async (t) => {
  const { page, account } = await site.open(t, "/renders", { monthly_credits: 5 });
  await see(page, "No renders yet");
  const { id } = await account.api("POST", "/v1/pdf", { html: "<h1>Hello</h1>", reference: "<u>INV-1</u>", filename: "one" });
  await page.getByRole("row", { name: /<u>INV-1<\/u>.*Succeeded/ }).waitFor();
  await see(page, "4 of 5 credits left");

  await page.goto("/events");
  await see(page, `<u>INV-1</u> ${id}`);
  await page.getByRole("link", { name: "render.succeeded" }).click();
  const preview = page.waitForResponse(`/renders/${id}/preview`);
  await page.getByRole("link", { name: "Open the render" }).click();
  assert.equal((await preview).headers()["content-type"], "application/pdf");
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: "Download" }).click()]);
  assert.equal(download.suggestedFilename(), "one.pdf");
  await see(page, createHash("sha256").update(readFileSync(await download.path())).digest("hex"));

  await press(page, "Delete file");
  await press(page, "Delete file");
  await page.locator("iframe").waitFor({ state: "detached" });
  assert.equal((await account.api("GET", `/v1/pdf/${id}`)).artifact.removed_reason, "deleted");
});

test("an image is found by the name that the list shows, and previewed", async (t) => {
  const account = await site.newAccount();
  await account.api("POST", "/v1/image", { html: "Hi", filename: "Card", image: { format: "png", width: 400, height: 200 } });
  const page = await site.signIn(t, account.key, "/renders?q=nothing");
  await see(page, "No render matches");
  await page.getByRole("searchbox").fill("card");
  await press(page, "Search");
  await page.getByRole("link", { name: "Card" }).click();
  const width = (image) => image.decode().then(() => image.naturalWidth);
  assert.equal(await page.getByAltText("The image").evaluate(width), 400);

  const { id } = await account.api("POST", "/v1/templates", { name: "Müller", source: "Hi" });
  await account.api("POST", "/v1/image", { template_id: id, data: {}, image: { format: "png" } });
  await page.goto("/renders?q=MÜLLER");
  assert.deepEqual(await page.locator("tbody a.whole").allTextContents(), ["Müller"]);
});

test("a failed render names the asset that it lacked", async (t) => {
  const account = await site.newAccount();
  const { id } = await account.api("POST", "/v1/pdf", { html: `<img src="${site.url}/logo.png">` });
  const page = await site.signIn(t, account.key, `/renders/${id}`);
  await see(page, `${site.url}/logo.png`);
  await see(page, "unsafe_asset");
});

test("a render in progress can be cancelled", async (t) => {
  const account = await site.newAccount();
  const neverReady = { html: '<html data-thirds-render-ready="false">', javascript: { mode: "enabled" }, wait: false };
  const { id } = await account.api("POST", "/v1/pdf", neverReady);
  const page = await site.signIn(t, account.key, `/renders/${id}`);
  await press(page, "Cancel render");
  await see(page, "The job was cancelled");
  assert.equal((await account.api("GET", `/v1/pdf/${id}`)).status, "cancelled");
});
