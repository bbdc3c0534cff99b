/** Notices, dialogs and copy buttons. */

/**
 * The element that must be there.
 * @template {Element} [T=HTMLElement]
 * @param {string} selector
 * @param {ParentNode} [within]
 * @returns {T}
 */
export function find(selector, within = document) {
  const element = within.querySelector(selector);
  if (!element) throw new Error(`the page has no ${selector}`);
  return /** @type {T} */ (element);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/**
 * Listens on every element that matches, now or later.
 * @param {string} type
 * @param {string} selector
 * @param {(element: HTMLElement, event: Event) => unknown} listener
 */
export function on(type, selector, listener) {
  document.addEventListener(type, (event) => {
    const element = event.target instanceof Element && event.target.closest(selector);
    if (element instanceof HTMLElement) listener(element, event);
  });
}

/**
 * @param {string} message
 * @param {"" | "bad"} [tone]
 */
export function toast(message, tone = "") {
  const notice = make("p", { className: `toast ${tone}` }, message);
  find("#toasts").append(notice);
  setTimeout(() => notice.remove(), tone ? 9000 : 5000);
}

/**
 * Shows a dialog until it is closed.
 * @param {HTMLDialogElement} dialog
 * @returns {Promise<string>} The value of the button that closed it.
 */
export function showDialog(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}

/**
 * Asks before something that is hard to undo.
 * @param {{title: string, text: string, label: string, isDangerous?: boolean}} question
 */
export async function confirm({ title, text, label, isDangerous = false }) {
  find("#confirm-title").textContent = title;
  find("#confirm-text").textContent = text;
  const yes = find("#confirm [value=yes]");
  yes.textContent = label;
  yes.classList.toggle("danger", isDangerous);
  return (await showDialog(find("#confirm"))) === "yes";
}

/**
 * Copies the text before the button.
 * @param {HTMLElement} button
 */
export async function copy(button) {
  const text = button.previousElementSibling?.textContent ?? "";
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // Over plain HTTP, and in another site's frame, browsers offer only the older way.
    const fill = (/** @type {ClipboardEvent} */ event) => {
      event.clipboardData?.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", fill);
    const isCopied = document.execCommand("copy");
    document.removeEventListener("copy", fill);
    if (!isCopied) return toast("The browser refused to copy. Select the text and copy it yourself.", "bad");
  }
  button.classList.add("copied");
  setTimeout(() => button.classList.remove("copied"), 1500);
}

/** The token of a sign-in link. A redirect also brings along the fragment of the page that it came from, such as `#log`. */
export const linkToken = () => /^#((?:portal_)?[\da-f]{16,})$/.exec(location.hash)?.[1];

/** Longer than the gap in a double click. */
const SETTLING_MILLISECONDS = 500;

/**
 * Runs a button's action, unless it is running or has only just ended. So a double click acts once, even if the button
 * has changed its meaning by the second click.
 * @param {HTMLElement} button
 * @param {() => Promise<unknown>} action
 */
export async function whileBusy(button, action) {
  if (button.ariaDisabled) return;
  button.ariaDisabled = button.ariaBusy = "true";
  try {
    await action();
  } finally {
    button.ariaBusy = null;
    setTimeout(() => (button.ariaDisabled = null), SETTLING_MILLISECONDS);
  }
}

/** @returns {Pick<Storage, "getItem" | "setItem" | "removeItem">} */
function openTabStorage() {
  try {
    return sessionStorage;
  } catch {
    const items = new Map();
    return { getItem: (name) => items.get(name) ?? null, setItem: items.set.bind(items), removeItem: items.delete.bind(items) };
  }
}

/** `sessionStorage`, which a framed portal is denied if third-party cookies are blocked. It then lasts for one page. */
export const tabStorage = openTabStorage();
