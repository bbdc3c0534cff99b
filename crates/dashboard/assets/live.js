/** Brings the page up to date in place, so that focus, scrolling and typing are not disturbed. */

import { Refusal, request } from "./request.js";
import { find } from "./widgets.js";

const INTERVAL_MS = 2000;
const LOCAL_TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
let latestRefresh = 0;

/**
 * Fills in what the server does not know: the reader's time zone, and the parameters that links carry along.
 * @param {ParentNode} root
 */
export function localise(root) {
  for (const time of root.querySelectorAll("time")) {
    const local = LOCAL_TIME.format(new Date(time.dateTime));
    if (time.hasAttribute("data-local")) time.textContent = local;
    else time.title = local;
  }
  for (const field of root.querySelectorAll("input")) {
    if (!field.dataset.time) continue;
    const time = new Date(field.dataset.time);
    field.defaultValue = new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
  }
  for (const link of root.querySelectorAll("a")) {
    const { cursor } = link.dataset;
    if (cursor === undefined) continue;
    const query = new URLSearchParams(location.search);
    link.hidden = !cursor && !query.has("cursor");
    if (cursor) query.set("cursor", cursor);
    else query.delete("cursor");
    link.setAttribute("href", `?${query}`);
  }
}

/**
 * Makes `old` look like `fresh`. An element with an id is only ever matched with its namesake,
 * and one with `data-keep` is left alone.
 * @param {Element} old
 * @param {Element} fresh
 */
function morph(old, fresh) {
  if (old.isEqualNode(fresh) || old.matches("[data-keep], [aria-busy], dialog[open], .copied")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const kind = (/** @type {Node} */ node) => node.nodeName + (node instanceof Element ? `#${node.id}` : "");
  const unmatched = [...old.childNodes];
  const pairs = [...fresh.childNodes].map((child) => {
    // Text is cheap to replace, and matching it would make elements move.
    const index = child instanceof Element ? unmatched.findIndex((node) => kind(node) === kind(child)) : -1;
    return { child, match: index < 0 ? undefined : unmatched.splice(index, 1)[0] };
  });
  unmatched.forEach((node) => node.remove());
  pairs.forEach(({ child, match }, index) => {
    if (match instanceof Element && child instanceof Element) morph(match, child);
    if (old.childNodes[index] !== match || !match) old.insertBefore(match ?? child, old.childNodes[index] ?? null);
  });
}

/** Fetches this page again. If it is no longer there or allowed, a reload shows why. */
export async function refresh() {
  const sequence = ++latestRefresh;
  try {
    const response = await request(location.href, { signal: AbortSignal.timeout(15_000) });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    if (sequence !== latestRefresh) return;
    localise(fresh);
    morph(find("#app"), find("#app", fresh));
    find("#offline").hidden = true;
  } catch (error) {
    if (sequence !== latestRefresh) return;
    if (error instanceof Refusal && [401, 403, 404].includes(error.status)) location.reload();
    else find("#offline").hidden = false;
  }
}

/** Discards the refresh in progress, which a write is about to make stale. */
export function forgetRefresh() {
  latestRefresh++;
}

/** Refreshes a live page for as long as it is open, except while the reader is in the middle of something. */
export async function keepFresh() {
  for (;;) {
    // A search that has found nothing yet goes on by itself, one range of the log at a time.
    const further = document.querySelector("[data-searching] a[data-cursor]:not([data-cursor=''])");
    if (further && find("#offline").hidden) {
      history.replaceState(null, "", further.getAttribute("href"));
      await refresh();
      continue;
    }
    await new Promise((resolve) => setTimeout(resolve, INTERVAL_MS));
    const isOccupied = document.querySelector("dialog[open], [aria-busy]") || getSelection()?.type === "Range";
    if (document.querySelector("[data-live]") && !document.hidden && !isOccupied) await refresh();
  }
}
