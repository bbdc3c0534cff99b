import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { download, eventually, openTab, press, previewOf, repository, see, seeFieldError, useDashboard } from "./harness.mjs";

const site = useDashboard();

test("a brand kit is made, given a logo and changed, and a design uses it", async (t) => {
  const { page, account } = await site.open(t, "/brand-kits");
  const logo = await page.locator(".logo").screenshot();
  await press(page, "Create kit");
  await page.getByLabel("Name").fill("<i>Acme</i>");
  await page.getByLabel("Colour 1").fill("#0f766e");
  await press(page, "Save");
  await see(page, "Add its logo next");
  await page.getByLabel("Add logo").setInputFiles({ name: "logo.gif", mimeType: "image/gif", buffer: Buffer.from("GIF89a") });
  await see(page, "The file is not PNG, JPEG, WebP, SVG");
  await page.getByLabel("Add logo").setInputFiles({ name: "logo.png", mimeType: "image/png", buffer: logo });
  await page.getByAltText("Logo 1").waitFor();
  await press(page, "Edit");
  await press(page, "Add colour");
  await page.getByRole("dialog").getByLabel("Colour 2").fill("#f59e0b");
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

test("a kit takes TTF, OTF and SVG but no damaged file, and its archiving unbrands nothing silently", async (t) => {
  const account = await site.newAccount();
  const { id } = await account.api("POST", "/v1/brand-kits", { name: "Acme" });
  const page = await site.signIn(t, account.key, "/brand-kits#content");
  const font = readFileSync(execFileSync("fc-match", ["--format=%{file}", "Liberation Mono"], { encoding: "utf8" }));
  const upload = (label, name, buffer) => page.getByLabel(label).setInputFiles({ name, mimeType: "application/octet-stream", buffer });
  await upload("Add font", "damaged.ttf", Buffer.from(font).fill(7, 90_000, 90_100));
  await see(page, "cut short or damaged");
  await upload("Add font", "mono.ttf", font);
  const fontsLoad = (count) => page.waitForFunction((n) => [...document.fonts].filter(({ status }) => status === "loaded").length === n, count);
  await fontsLoad(1);
  await upload("Add font", "icons.otf", readFileSync(repository("node_modules/font-awesome/fonts/FontAwesome.otf")));
  await fontsLoad(2);
  const svg = '<svg xmlns="http://www.w3.org/2000/svg" width="30" height="20"><script>localStorage.ran = 1</script><rect width="30" height="20"/></svg>';
  await upload("Add logo", "logo.svg", Buffer.from(svg));
  const logo = page.getByAltText("Logo 1");
  assert.equal(await logo.evaluate((image) => image.decode().then(() => image.naturalWidth)), 30);
  const opened = page.waitForEvent("download");
  await logo.evaluate((image) => location.assign(image.src));
  await opened;
  assert.equal(await page.evaluate(() => localStorage.ran), undefined);

  await press(page, "Edit");
  await account.api("PATCH", `/v1/brand-kits/${id}`, { name: "Theirs", colours: ["#123456"] });
  const name = page.getByRole("dialog").getByLabel("Name");
  await name.fill("Mine");
  await press(page, "Save");
  await seeFieldError(name, /it is now “Theirs”/);
  await press(page, "Save");
  await page.getByRole("heading", { name: "Mine" }).waitFor();
  await see(page, "#123456");

  await page.goto("/gallery");
  await page.locator("#receipt").getByRole("button", { name: "Use this template" }).click();
  await previewOf(page).locator("img[src^='data:image/svg']").waitFor();
  await press(page, "Export");
  await press(page, "Export PDF");
  assert.match(execFileSync("pdffonts", [await (await download(page)).path()], { encoding: "utf8" }), /LiberationMono/);

  await account.api("DELETE", `/v1/brand-kits/${id}`);
  await page.reload();
  await see(page, "This template's brand kit is archived");
  await press(page, "Export");
  await press(page, "Export PDF");
  await page.getByRole("dialog").waitFor({ state: "hidden" });
  assert.equal((await account.api("GET", "/v1/pdf")).items.length, 1);
});
