import assert from "node:assert/strict";
import { test } from "node:test";

import { eventually, press, see, startReceiver, useDashboard } from "./harness.mjs";

const site = useDashboard();

const previewOf = (page) => page.frameLocator(".canvas iframe").frameLocator("iframe:only-child");
const openTab = (page, name) => page.getByRole("tab", { name }).click();

async function openEditor(t, template) {
  const account = await site.newAccount();
  const { id } = await account.api("POST", "/v1/templates", template);
  return { account, path: `/v1/templates/${id}`, page: await site.signIn(t, account.key, `/templates/${id}`) };
}

test("bad data is marked at its field, and an error in the source at its line", async (t) => {
  const { page } = await site.open(t, "/gallery");
  await page.locator("#client-invoice").getByRole("button", { name: "Use this template" }).click();
  await see(previewOf(page), "$6,923.67");
  await page.getByLabel("Invoice number").fill("");
  await page.getByLabel("Quantity").nth(2).fill("");
  await press(page, "Preview with data");
  await see(page, "Fill this in");
  assert.deepEqual(await page.locator("label:has([aria-invalid])").allInnerTexts(), ["Invoice number", "Quantity"]);

  await openTab(page, "Source");
  await page.getByLabel("HTML with Jinja").fill("<p>\n{% if %}\n</p>");
  await press(page, "Save");
  await see(page, "Line 2, column 7");
  assert.equal(await page.evaluate(() => getSelection().toString()), "{% if %}");
  await see(page, "Unsaved changes");
});

test("the form gives each kind of value back as it was, and keeps what the schema does not list", async (t) => {
  const schema = {
    $defs: { size: { enum: ["S", "L"] } },
    properties: { size: { $ref: "#/$defs/size" }, paid: { type: "boolean" }, tags: { items: { type: "string" } }, any: {} },
  };
  const { page } = await openEditor(t, { source: "{{ [size, paid, tags, any] | select('defined') | list | tojson }}", schema });
  await page.getByLabel("Size").selectOption("L");
  await page.getByLabel("Paid").selectOption("No");
  await press(page, "Add row");
  await page.keyboard.type("a");
  await page.getByLabel("Any (JSON)").fill('{"b": 1}');
  await see(previewOf(page), /^\["L", ?false, ?\["a"\], ?\{"b": ?1\}\]$/);

  await openTab(page, "Source");
  await page.getByLabel("JSON Schema").fill('{"properties": {"size": {"type": "string"}}}');
  await openTab(page, "Data");
  assert.equal(await page.getByLabel("Paid (JSON)").inputValue(), "false");
});

test("a long number keeps its digits through the form, a save and a reload", async (t) => {
  const schema = { properties: { total: { type: "number" }, any: {} } };
  const { page } = await openEditor(t, { source: "{{ total | currency }} {{ any[0] }}", schema });
  const expected = "$90,071,992,547,409,931.25 9007199254740993";
  await page.getByLabel("Total").fill("90071992547409931.25");
  await page.getByLabel("Any (JSON)").fill("[9007199254740993]");
  await see(previewOf(page), expected);
  await press(page, "Save");
  await see(page, "Saved, version 1");
  await page.reload();
  await see(previewOf(page), expected);
});

test("unsaved edits are warned of, survive a reload, and never overwrite a newer version", async (t) => {
  const { page, account, path } = await openEditor(t, { source: "one" });
  await openTab(page, "Source");
  await page.getByLabel("HTML with Jinja").fill("mine");
  const warnings = [];
  page.on("dialog", (dialog) => warnings.push(dialog.type()) && dialog.accept());
  await account.api("POST", `${path}/versions`, { source: "theirs" });
  await page.reload();
  assert.deepEqual(warnings, ["beforeunload"]);
  await see(previewOf(page), "mine");

  await press(page, "Save");
  await see(page, "got a newer version");
  assert.equal((await account.api("GET", path)).source, "theirs");
  await press(page, "Discard");
  await press(page, "Discard");
  await see(previewOf(page), "theirs");
  await see(page, "Saved, version 2");
  assert.equal(warnings.length, 1);
});

test("a preview runs no script and makes no request, and a name stays text", async (t) => {
  const receiver = await startReceiver(t);
  const account = await site.newAccount();
  const source = `<p>calm</p><script>document.body.textContent = "ran"</script><img src="${receiver.url}">
    <meta http-equiv="refresh" content="0; url=${receiver.url}"><a href="${receiver.url}">link</a>`;
  const { id } = await account.api("POST", "/v1/templates", { source, name: "<b>Bold</b>" });
  // Not through the harness, which fails a test whose page breaks its security policy.
  const page = await site.browser.newPage({ baseURL: site.url });
  t.after(() => page.close());
  await page.request.post("/v1/sign-in", { data: { api_key: account.key } });
  await page.goto("/templates");
  await page.getByRole("link", { name: "<b>Bold</b>" }).click();
  await page.waitForURL(`/templates/${id}`);
  await see(previewOf(page), "calm");
  assert.equal(await previewOf(page).locator("body").evaluate(() => origin), "null");
  const refusal = page.waitForEvent("console", (message) => /Framing/.test(message.text()));
  await previewOf(page).getByText("link").dispatchEvent("click");
  await refusal;
  assert.deepEqual(receiver.requests, []);
});

test("a brand kit is made, given a logo and changed, and a design uses it", async (t) => {
  const { page, account } = await site.open(t, "/brand-kits");
  const logo = await page.locator(".logo").screenshot();
  await press(page, "Create kit");
  await page.getByLabel("Name").fill("<i>Acme</i>");
  await page.getByLabel("Colour 1").fill("#0f766e");
  await press(page, "Save");
  await page.getByLabel("Add logo").setInputFiles({ name: "logo.svg", mimeType: "image/svg+xml", buffer: Buffer.from("<svg/>") });
  await see(page, "Send a PNG, JPEG, WebP or WOFF2");
  await page.getByLabel("Add logo").setInputFiles({ name: "logo.png", mimeType: "image/png", buffer: logo });
  await page.getByAltText("Logo 1").waitFor();
  await press(page, "Edit");
  await press(page, "Add colour");
  await page.getByLabel("Colour 2").fill("#f59e0b");
  await press(page, "Save");
  await see(page, "#f59e0b");
  const [kit] = (await account.api("GET", "/v1/brand-kits")).items;
  assert.deepEqual([kit.name, kit.colours, kit.assets.length], ["<i>Acme</i>", ["#0f766e", "#f59e0b"], 1]);

  await page.goto("/gallery");
  await page.locator("#link-card").getByRole("button", { name: "Use this template" }).click();
  await previewOf(page).locator("img[src^='data:image/png']").waitFor();
  const background = () => previewOf(page).locator("body").evaluate((body) => getComputedStyle(body).backgroundColor).catch(() => "");
  assert.equal(await background(), "rgb(15, 118, 110)");
  await openTab(page, "Colours and type");
  await page.getByLabel("Main colour", { exact: true }).fill("#ff0000");
  await eventually("the colour is used", async () => (await background()) === "rgb(255, 0, 0)");
  await press(page, "Reset the main colour");
  await eventually("the kit's is back", async () => (await background()) === "rgb(15, 118, 110)");

  await page.goto("/brand-kits");
  await press(page, "Remove");
  await press(page, "Remove");
  await page.getByAltText("Logo 1").waitFor({ state: "detached" });
  await press(page, "Archive");
  await press(page, "Archive");
  await see(page, "No brand kits yet");
});

test("a template is started from scratch, archived and restored", async (t) => {
  const { page } = await site.open(t, "/templates");
  await press(page, "Start from scratch");
  await see(previewOf(page), "Hello, world");
  await page.goto("/templates");
  await press(page, "Archive");
  await press(page, "Archive");
  await see(page, "No templates yet");
  await page.getByRole("link", { name: "Archived" }).click();
  await press(page, "Restore");
  await see(page, "Saved, version 1");
});
