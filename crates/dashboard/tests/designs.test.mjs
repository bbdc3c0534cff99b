// The gallery's designs in other scripts, measured in the browser.

import assert from "node:assert/strict";
import { test } from "node:test";

import { useDashboard } from "./harness.mjs";
import { LANGUAGES, filled, sampleOf } from "./samples.mjs";

const site = useDashboard();

/** Gives the designs, and a function that shows one with some data, at its own size. */
async function openGallery(t) {
  const { api } = await site.newAccount();
  const page = await site.newPage(t);
  const designs = await Promise.all((await api("GET", "/v1/gallery")).data.map(({ slug }) => api("GET", `/v1/gallery/${slug}`)));
  const show = async ({ source, schema, width, height }, data) => {
    await page.setViewportSize({ width, height });
    await page.setContent((await api("POST", "/v1/templates/preview", { source, schema, data })).html);
  };
  return { api, page, designs, show };
}

/** Whether the first word of this text, wherever it first is on the page, is drawn to the right of its last. */
function startsOnTheRight(text) {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (!walker.currentNode.nodeValue?.includes(text)) if (!walker.nextNode()) return `no ${text}`;
  const left = (offset) => {
    const range = new Range();
    const start = walker.currentNode.nodeValue.indexOf(text) + offset;
    range.setStart(walker.currentNode, start);
    range.setEnd(walker.currentNode, start + 1);
    return range.getBoundingClientRect().left;
  };
  return left(0) > left(text.length - 1);
}

/** The boxes whose text leaves them. */
function overflowing() {
  const boxes = [document.documentElement, document.body, ...document.querySelectorAll("main, footer, p")];
  const isPage = (box) => box === document.documentElement && !document.querySelector("main");
  const leaves = (box) => box.scrollWidth > box.clientWidth + 1 || (!isPage(box) && !box.matches("p") && box.scrollHeight > box.clientHeight + 1);
  return boxes.filter(leaves).map((box) => `${box.nodeName}.${box.className}`);
}

test("each design is in order, in its own words and on its page in Hebrew, Arabic and Japanese", async (t) => {
  const { api, page, designs, show } = await openGallery(t);
  for (const design of designs) {
    for (const [language, words] of Object.entries(LANGUAGES)) {
      const [what, data] = [`${design.slug} in ${language}`, sampleOf(design, words)];
      await show(design, data);
      assert.deepEqual(await page.evaluate(overflowing), [], what);
      const latin = (await page.locator("body").innerText()).replace(/python|\S*fieldnote\S*|iban/gi, "").match(/[a-z]{4,}/gi);
      assert.equal(latin, null, what);
      const { source: html, options, output } = design;
      const job = await api("POST", `/v1/${output}`, { html, data, ...(output === "image" ? { image: { format: "png" } } : options) });
      assert.equal(job.error, null, what);
      if (language === "Japanese") continue;

      // Up to the first letter after "Python", which is on the same line in every design.
      const opening = (text) => text.slice(0, text.indexOf("Python") + "Python ".length + 1);
      const date = new Intl.DateTimeFormat(words.locale, { dateStyle: "long" }).format(new Date(2027, 0, 15));
      const texts = { "client-invoice": [words.sequel], receipt: [words.sequel, date], certificate: [date] }[design.slug] ?? [];
      for (const text of [opening(words.course), ...texts]) assert.equal(await page.evaluate(startsOnTheRight, text), true, `${what}: ${text}`);
      await show(design, { ...data, locale: "en-US" });
      assert.equal(await page.evaluate(startsOnTheRight, opening(words.course)), true, `${what}, on an English page`);
    }
  }
});

test("Japanese or Chinese of any length that the schema allows fits the certificate and the card", async (t) => {
  const { page, designs, show } = await openGallery(t);
  for (const design of designs.filter(({ slug }) => ["certificate", "link-card"].includes(slug))) {
    for (let tenths = 1; tenths <= 10; tenths++) {
      for (const [locale, text] of [["ja-JP", "請求書と修了証の見本"], ["zh-CN", "数据分析课程，结业证书"]]) {
        await show(design, { ...filled(design.schema, sampleOf(design, LANGUAGES.Japanese), tenths / 10, text), locale });
        assert.deepEqual(await page.evaluate(overflowing), [], `${design.slug} in ${locale} at ${tenths}0%`);
      }
    }
  }
});
