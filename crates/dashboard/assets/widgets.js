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
  const notice = Object.assign(document.createElement("p"), { className: `toast ${tone}`, textContent: message });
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
  const source = /** @type {HTMLElement} */ (button.previousElementSibling);
  try {
    await navigator.clipboard.writeText(source.textContent ?? "");
  } catch {
    // Over plain HTTP, browsers offer the clipboard only to localhost.
    getSelection()?.selectAllChildren(source);
    if (!document.execCommand("copy")) return;
  }
  button.classList.add("copied");
  setTimeout(() => button.classList.remove("copied"), 1500);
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
