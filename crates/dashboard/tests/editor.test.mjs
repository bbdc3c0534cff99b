import assert from "node:assert/strict";
import { test } from "node:test";

import { codeIn, loseResponse, openTab, press, previewOf, retype, see, seeFieldError, startReceiver, useDashboard } from "./harness.mjs";

const site = useDashboard();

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
  await retype(page.getByLabel("HTML with Jinja"), "<p>\n{% if %}\n</p>");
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
  await retype(page.getByLabel("JSON Schema"), '{"properties": {"size": {"type": "string"}}}');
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
  await retype(page.getByLabel("HTML with Jinja"), "mine");
  const warnings = [];
  page.on("dialog", (dialog) => warnings.push(dialog.type()) && dialog.accept());
  await account.api("POST", `${path}/versions`, { source: "theirs" });
  await page.reload();
  assert.deepEqual(warnings, ["beforeunload"]);
  await see(previewOf(page), "mine");

  await press(page, "Save");
  await see(page, "Someone else changed this template's source");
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
  assert.equal(await page.frameLocator(".canvas iframe").locator("iframe").getAttribute("sandbox"), "allow-same-origin");
  const refusal = page.waitForEvent("console", (message) => /Framing/.test(message.text()));
  await previewOf(page).getByText("link").dispatchEvent("click");
  await refusal;
  assert.deepEqual(receiver.requests, []);
});

test("a template is started from scratch, found, archived, restored and erased", async (t) => {
  const { page, account } = await site.open(t, "/templates");
  await press(page, "Start from scratch");
  await see(previewOf(page), "Hello, world");
  await account.api("POST", "/v1/templates", { name: "Müller", source: "x" });
  await page.goto("/templates");
  await page.getByRole("searchbox").fill("MÜLLER");
  await press(page, "Search");
  await page.waitForURL(/q=/);
  await press(page, "Archive");
  await press(page, "Archive");
  await see(page, "No template matches");
  await page.getByRole("link", { name: "Archived" }).click();
  await press(page, "Restore");
  await see(page, "Saved, version 1");

  await account.api("DELETE", `/v1${new URL(page.url()).pathname}`);
  await page.goto("/templates?status=archived");
  await press(page, "Erase");
  await press(page, "Erase");
  await see(page, "Nothing is archived");
});

test("an older tab saves only what it changed, is told of a real conflict, and never of its own save", async (t) => {
  const { page, account, path } = await openEditor(t, { name: "First", source: "{{ n | default }}" });
  const [name, data] = [page.getByLabel("Template name"), page.getByLabel("Data (JSON)")];
  const other = await site.signIn(t, account.key, page.url());
  await other.getByLabel("Template name").fill("Theirs");
  await retype(other.getByLabel("Data (JSON)"), '{"n": "theirs"}');
  await press(other, "Save");
  await see(other, "Saved, version 1");

  await openTab(page, "Source");
  await loseResponse(page, page.url());
  await retype(page.getByLabel("HTML with Jinja"), "two {{ n | default }}");
  await press(page, "Save");
  await see(page, "Check your connection");
  await retype(page.getByLabel("HTML with Jinja"), "three {{ n | default }}");
  await press(page, "Save");
  await see(page, "Saved, version 3");
  await other.reload();
  await see(previewOf(other), "three theirs");
  assert.equal((await account.api("GET", path)).name, "Theirs");

  await name.fill("Mine");
  await openTab(page, "Data");
  await retype(data, '{"n": "mine"}');
  await press(page, "Save");
  await see(page, "Someone else changed this template's data and name");
  assert.equal((await account.api("GET", path)).name, "Theirs");
  await press(page, "Save");
  await see(page, "Saved, version 3");
  assert.equal((await account.api("GET", path)).name, "Mine");
});

test("the source survives a reload beside invalid data, and has versions to restore", async (t) => {
  const options = { pdf: { title: "Kept" } };
  const { page, account, path } = await openEditor(t, { source: "one", options });
  page.on("dialog", (dialog) => dialog.accept());
  await retype(page.getByLabel("Data (JSON)"), '{"half');
  await openTab(page, "Source");
  const source = page.getByLabel("HTML with Jinja");
  await retype(source, "<p>\n  {{ 2 | nonsense }}");
  await page.keyboard.press("Enter");
  await page.keyboard.type("x");
  await page.reload();
  await seeFieldError(page.getByLabel("Data (JSON)"), /not valid JSON/);
  assert.deepEqual([await codeIn(page.getByLabel("Data (JSON)")), await codeIn(source)], ['{"half', "<p>\n  {{ 2 | nonsense }}\n  x"]);

  await retype(page.getByLabel("Data (JSON)"), "{}");
  await press(page, "Save");
  await see(page, /Line 2, column \d+: .*nonsense/);
  await retype(source, "two");
  await page.getByLabel("Slug").fill("Not a slug");
  await press(page, "Save");
  await seeFieldError(page.getByLabel("Slug"), /lower-case letters/);
  await page.getByLabel("Slug").fill("letter");
  await press(page, "Save");
  await see(page, "Saved, version 2");

  await openTab(page, "History");
  await press(page, "Restore version 1");
  await see(page, "Saved, version 3");
  await see(page.locator("#versions"), "Version 3");
  await see(previewOf(page), "one");
  const { items } = await account.api("GET", `${path}/versions`);
  assert.deepEqual(items.map((version) => [version.source, version.options]), [["one", options], ["two", options], ["one", options]]);

  await press(page, "Delete version 2");
  await press(page, "Delete");
  await page.getByText("Version 2", { exact: true }).waitFor({ state: "detached" });
  assert.deepEqual((await account.api("GET", `${path}/versions`)).items.map(({ version }) => version), [3, 1]);
});
