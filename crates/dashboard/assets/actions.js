/**
 * Runs the writes that pages declare.
 *
 * `data-post="URL"` sends a button's click, a file input's file, or a form's fields as JSON. A form with `data-edit`
 * changes something that exists, and sends only what was changed. `data-confirm` and `data-title` ask first.
 * `data-into="ID"` shows the response's markup in that element rather than in a dialog.
 */

import { baseOf, changedNames, clearErrors, explain, fieldsOf, pick, resetForm } from "./forms.js";
import { forgetRefresh, localise, refresh } from "./live.js";
import { Refusal, post, postOnce, savingInOrder } from "./request.js";
import { confirm, find, showDialog, tabStorage, toast, whileBusy } from "./widgets.js";

/** @typedef {{message?: string, html?: string, location?: string}} Done */
/** @typedef {import("./forms.js").Fields} Fields */

/** A page that is still here after this long was not left after all. */
const LEAVING_MILLISECONDS = 10_000;

/** @type {WeakMap<HTMLFormElement, (fields: Fields) => Promise<Done | undefined>>} */
const savers = new WeakMap();

/**
 * @param {HTMLFormElement} form
 * @param {Fields} fields
 * @returns {Promise<Done | undefined>}
 */
async function saveChanges(form, fields) {
  const base = baseOf(form);
  const names = changedNames(base, fields);
  if (!names.length) return;
  try {
    const done = await post(form.dataset.post ?? "", { changes: pick(fields, names), base: pick(base, names) });
    Object.assign(base, fields);
    return done;
  } catch (error) {
    // Once the other value has been shown, a second save replaces it.
    if (error instanceof Refusal && error.code === "edit_conflict") {
      for (const { field, reason } of error.details) base[field] = JSON.parse(reason);
    }
    throw error;
  }
}

/**
 * @param {HTMLElement} source
 * @returns {Promise<Done>}
 */
async function sendAsDeclared(source) {
  const url = source.dataset.post ?? "";
  if (source instanceof HTMLInputElement) return postOnce(url, source.files?.[0]).finally(() => (source.value = ""));
  if (!(source instanceof HTMLFormElement)) return postOnce(url);
  if (!source.hasAttribute("data-edit")) return postOnce(url, fieldsOf(source));
  const save = savers.get(source) ?? savingInOrder((/** @type {Fields} */ fields) => saveChanges(source, fields));
  savers.set(source, save);
  return (await save(fieldsOf(source))) ?? { message: "You have changed nothing." };
}

/**
 * Does what the server's response asks for.
 * @param {Done} done
 * @param {string} [into]
 */
async function finish({ message, html, location: next }, into) {
  if (html && !into) {
    /** @type {HTMLDialogElement} */
    const dialog = find("#result");
    dialog.innerHTML = html;
    await showDialog(dialog);
    // What it showed may be a secret.
    dialog.replaceChildren();
  }
  if (next) {
    if (message) tabStorage.setItem("notice", message);
    location.assign(next);
    return new Promise((resolve) => setTimeout(resolve, LEAVING_MILLISECONDS));
  }
  await refresh();
  if (html && into) {
    find(`#${into}`).innerHTML = html;
    localise(find(`#${into}`));
  }
  if (message) toast(message);
}

/**
 * @param {HTMLElement} source
 * @param {unknown} error
 */
async function fail(source, error) {
  const isButton = source instanceof HTMLButtonElement;
  if (isButton && error instanceof Refusal && error.status === 401) return location.reload();
  // Perhaps an earlier click removed it, and that response was lost.
  if (isButton && error instanceof Refusal && error.status === 404) return finish({ message: "It is no longer there." });
  explain(source, error);
}

/**
 * @param {HTMLElement} source A button, a file input or a form.
 * @param {() => Promise<Done>} [send] For a write that `data-post` cannot describe.
 */
export async function act(source, send = () => sendAsDeclared(source)) {
  const { confirm: text, title = "", into } = source.dataset;
  const form = source instanceof HTMLFormElement ? source : undefined;
  const button = form ? find("button:not([type=button])", form) : source;
  const isDangerous = button.classList.contains("danger");
  if (text && (button.ariaDisabled || !(await confirm({ title, text, label: button.innerText, isDangerous })))) return;
  const run = async () => {
    clearErrors(source);
    forgetRefresh();
    let done;
    try {
      done = await send();
    } catch (error) {
      return fail(source, error);
    }
    button.ariaBusy = null;
    source.closest("dialog")?.close();
    if (form && !form.matches("[data-edit], [data-keep]")) resetForm(form);
    await finish(done, into);
  };
  // A file is chosen, not clicked twice, and the next may follow at once.
  await (source instanceof HTMLInputElement ? run() : whileBusy(button, run));
}
