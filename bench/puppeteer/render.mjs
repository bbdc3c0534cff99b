// The baseline for renders: one warm browser and a tab a job, with nothing stored and no HTTP in between.
// Each line of standard input is a trial, and the reply is a line with the sizes of the files.
import process from "node:process";
import { createInterface } from "node:readline";
import puppeteer from "puppeteer-core";

/**
 * @typedef {object} Trial
 * @property {string} html With `@NUMBER@` wherever the job's number goes.
 * @property {{width: number, height: number} | null} image Null for a PDF.
 * @property {boolean} tagged
 * @property {number} milliseconds Each lane makes files until this time is up, and at least one.
 * @property {number} lanes
 */

const executablePath = process.argv[2];
const browser = await puppeteer.launch({
  executablePath,
  headless: executablePath.includes("headless") ? "shell" : true,
  pipe: true,
  // Chromium won't start as root with its sandbox on.
  args: ["--disable-component-update", ...(process.getuid?.() === 0 ? ["--no-sandbox"] : [])],
});
let jobs = 0;

/**
 * @param {Trial} trial
 * @returns {Promise<Uint8Array>}
 */
async function render({ html, image, tagged }) {
  const page = await browser.newPage();
  try {
    if (image) await page.setViewport(image);
    await page.setContent(html.replaceAll("@NUMBER@", String(++jobs)));
    if (image) return await page.screenshot({ type: "png" });
    return await page.pdf({ format: "A4", printBackground: true, tagged });
  } finally {
    await page.close();
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  /** @type {Trial} */
  const trial = JSON.parse(line);
  const end = Date.now() + trial.milliseconds;
  /** @type {number[]} */
  const sizes = [];
  const lane = async () => {
    do sizes.push((await render(trial)).length);
    while (Date.now() < end);
  };
  await Promise.all(Array.from({ length: trial.lanes }, lane));
  process.stdout.write(`${JSON.stringify(sizes)}\n`);
}
await browser.close();
