// The source view. Like every browser test, these fail if the page breaks its security policy.

import assert from "node:assert/strict";
import { test } from "node:test";

import { codeIn, eventually, openTab, press, see, seeFieldError, useDashboard } from "./harness.mjs";

const site = useDashboard();

async function openSource(t, source, options) {
  const account = await site.newAccount();
  const { id } = await account.api("POST", "/v1/templates", { source });
  const page = await site.signIn(t, account.key, `/templates/${id}`, options);
  await openTab(page, "Source");
  const save = async (version) => {
    await page.keyboard.press("ControlOrMeta+s");
    await see(page, `Saved, version ${version}`);
    return (await account.api("GET", `/v1/templates/${id}`)).source;
  };
  return { page, save, box: page.getByRole("textbox", { name: "HTML with Jinja" }) };
}

test("the source is numbered and coloured, takes any script, and keeps its line breaks", async (t) => {
  const mixed = "<p>שלום עולם</p>\r\n{{ 1 }}\n";
  const { page, box, save } = await openSource(t, mixed, { colorScheme: "dark" });
  const numbers = page.locator("#source .cm-lineNumbers .cm-gutterElement").filter({ visible: true });
  assert.deepEqual(await numbers.allTextContents(), ["1", "2", "3"]);
  const colourOf = (text) => box.getByText(text, { exact: true }).last().evaluate((part) => getComputedStyle(part).color);
  assert.deepEqual([await colourOf("p"), await colourOf("{{")], ["rgb(163, 167, 255)", "rgb(240, 185, 91)"]);

  await page.getByText("HTML with Jinja").click();
  await page.keyboard.press("ControlOrMeta+z");
  await page.keyboard.press("Tab");
  await page.keyboard.type("{");
  await press(page, "Save");
  const schema = page.getByLabel("JSON Schema");
  await seeFieldError(schema, /not valid JSON/);
  await page.keyboard.type("}");
  assert.equal(await save(2), mixed);
  assert.equal(await schema.getAttribute("aria-invalid"), null);

  await page.keyboard.press("Shift+Tab");
  await page.keyboard.press("ControlOrMeta+End");
  await page.keyboard.press("Backspace");
  await page.keyboard.press("Shift+Home");
  const input = await page.context().newCDPSession(page);
  await input.send("Input.imeSetComposition", { text: "せいきゅう", selectionStart: 5, selectionEnd: 5 });
  await input.send("Input.insertText", { text: "請求書" });
  await eventually("it is composed", async () => (await codeIn(box)).endsWith("請求書"));
  await page.keyboard.press("Enter");
  await page.keyboard.type("مرحبا");
  assert.equal(await save(3), "<p>שלום עולם</p>\r\n請求書\r\nمرحبا");
});

test("a source of 1 MB draws only the lines on show, and can be searched, edited and led to an error", async (t) => {
  const lines = Array.from({ length: 20_000 }, (_, index) => `<!-- This is line ${index + 1} of a long template. --> ok`);
  const { page, box, save } = await openSource(t, lines.join("\n"));
  await box.press("ControlOrMeta+f");
  await page.keyboard.type("line 15000 ");
  await page.keyboard.press("Enter");
  await page.keyboard.press("Escape");
  await page.keyboard.press("End");
  await page.keyboard.type("{% if %}");
  await page.keyboard.press("ControlOrMeta+Home");
  await press(page, "Save");
  await see(page, "Line 15000, column");
  await see(box, "line 15000 ");
  assert.ok((await box.locator(".cm-line").count()) < 500);
  await page.keyboard.type("mended");
  assert.equal(await save(2), lines.with(14_999, "mended").join("\n"));
});

test("only the editor loads the library, and its policy allows one inline script, by hash", async (t) => {
  const { page } = await openSource(t, "Hello");
  const load = async (path) => {
    const policy = (await page.goto(path)).headers()["content-security-policy"];
    assert.doesNotMatch(policy, /unsafe/);
    const urls = await page.evaluate(() => performance.getEntriesByType("resource").map(({ name }) => name));
    return [/script-src ([^;]*)/.exec(policy)[1], urls.find((url) => url.endsWith("codemirror-view.js"))];
  };
  const [scripts, url] = await load(page.url());
  assert.match(scripts, /^'self' 'sha256-\S+'$/);
  const module = await fetch(url);
  assert.match(module.headers.get("cache-control"), /immutable/);
  assert.match(await module.text(), /^\/\*! @codemirror\/view [\d.]+\s+MIT License/);
  assert.deepEqual(await load("/gallery"), ["'self'", undefined]);
});
