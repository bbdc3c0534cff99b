/** Brings the page up to date in place, so that focus, scrolling and typing are not disturbed. */

import { isEdited, resetForm } from "./forms.js";
import { Refusal, fetchPage, fetchSession } from "./request.js";
import { find, tabStorage } from "./widgets.js";

const INTERVAL_MS = 2000;
/** How long a notice that has been overtaken can still be read. */
const OVERTAKEN_MS = 3000;
/** They belong to the state of this tab, which the server knows nothing of. */
const OWN_ATTRIBUTES = ["open", "aria-disabled"];
const LOCAL_TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
let latestRefresh = 0;
/** @type {Element | null} */
let pointedRows = null;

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
    // Back to a list as it was left: with its filter, on its page.
    const list = link.matches(".back") && link.getAttribute("href")?.split("?")[0];
    if (list) link.setAttribute("href", list + (tabStorage.getItem(`query ${list}`) ?? ""));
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
 * Under the pointer, rows are updated where they are, so that a click lands on the row that it was meant for.
 * @param {Element} old
 * @param {Element} fresh
 */
function morphHeldRows(old, fresh) {
  const ids = (/** @type {Element} */ rows) => [...rows.children].map((row) => row.id).join();
  old.parentElement?.classList.toggle("held", ids(old) !== ids(fresh));
  for (const row of old.children) {
    const match = [...fresh.children].find(({ id }) => id === row.id);
    if (match) morph(row, match);
  }
}

/**
 * Makes `old` look like `fresh`. An element with an id is only ever matched with its namesake. One with `data-keep` is
 * left alone, and so is a form with unsaved edits.
 * @param {Element} old
 * @param {Element} fresh
 */
function morph(old, fresh) {
  if (old.isEqualNode(fresh) || old.matches("[data-keep], [aria-busy], dialog[open], .copied")) return;
  if (old === pointedRows) return morphHeldRows(old, fresh);
  if (old instanceof HTMLFormElement && isEdited(old)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (OWN_ATTRIBUTES.includes(name) || value === old.getAttribute(name)) continue;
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
  if (old instanceof HTMLFormElement) resetForm(old);
}

/** @param {HTMLElement} session */
const isSameViewer = (session) => session.dataset.viewer === find("#session").dataset.viewer;

/** For a page that is otherwise left as it is. */
async function refreshCredits() {
  const session = await fetchSession().catch(() => undefined);
  if (session && isSameViewer(session)) morph(find("#session"), session);
}

/** Fetches this page again. If it is no longer there or allowed, a reload shows why. */
export async function refresh() {
  const sequence = ++latestRefresh;
  try {
    const fresh = await fetchPage(location.href);
    if (sequence !== latestRefresh) return;
    if (!isSameViewer(find("#session", fresh))) return location.reload();
    localise(fresh);
    morph(find("#app"), find("#app", fresh));
    find("#offline").hidden = true;
    // `data-while` is a selector that matches for as long as its notice is true.
    for (const notice of document.querySelectorAll("[data-while]")) {
      if (!document.querySelector(notice.getAttribute("data-while") ?? "")) setTimeout(() => notice.remove(), OVERTAKEN_MS);
    }
    dispatchEvent(new Event("refreshed"));
  } catch (error) {
    if (sequence !== latestRefresh) return;
    if (error instanceof Refusal && [401, 403, 404].includes(error.status)) location.reload();
    else find("#offline").hidden = false;
  }
}

/** Discards the refresh in progress, which a write is about to make stale. The reader expects rows to move after a write. */
export function forgetRefresh() {
  latestRefresh++;
  pointedRows = null;
}

/** Refreshes a live page for as long as it is open, except while the reader is in the middle of something. */
export async function keepFresh() {
  addEventListener("pointermove", ({ pointerType, target }) => {
    pointedRows = pointerType === "mouse" && target instanceof Element ? target.closest("[data-live] tbody") : null;
  });
  document.documentElement.addEventListener("pointerleave", () => (pointedRows = null));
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
    if (document.hidden) continue;
    if (document.querySelector("[data-live]") && !isOccupied) await refresh();
    else if (document.querySelector("#credits")) await refreshCredits();
  }
}
