/**
 * Runs the writes that pages declare.
 *
 * `data-post="URL"` on a button or a form sends it, a form with its fields as JSON. `data-confirm` and `data-title`
 * ask first. `data-into="ID"` shows the answer's markup in that element rather than in a dialog.
 */

import { forgetRefresh, localise, refresh } from "./live.js";
import { Refusal, post } from "./request.js";
import { confirm, find, showDialog, tabStorage, toast } from "./widgets.js";

/** @typedef {{message?: string, html?: string, location?: string}} Done */

/**
 * Checkboxes of one name make a list, one without a value is a boolean, an empty number is null, and a local time becomes UTC.
 * @param {HTMLFormElement} form
 */
function fieldsOf(form) {
  /** @type {Record<string, any>} */
  const fields = {};
  for (const field of form.querySelectorAll("input[name], select[name], textarea[name]")) {
    const { name, type, value, checked } = /** @type {HTMLInputElement} */ (field);
    if (type === "checkbox" && !field.hasAttribute("value")) fields[name] = checked;
    else if (type === "password") fields[name] = value;
    else if (type === "checkbox") fields[name] = [...(fields[name] ?? []), ...(checked ? [value] : [])];
    else if (type === "number") fields[name] = value === "" ? null : Number(value);
    else if (type === "datetime-local") fields[name] = new Date(value).toISOString();
    else if (type !== "radio" || checked) fields[name] = value.trim();
  }
  return fields;
}

/**
 * Shows why a write failed: in the form, with the field marked, or else as a notice.
 * @param {HTMLElement} source
 * @param {unknown} error
 */
export function explain(source, error) {
  if (!(error instanceof Refusal)) throw error;
  const place = source.checkVisibility() && source.querySelector(".error");
  if (!place) return toast(error.message, "bad");
  place.textContent = error.message;
  const field = source.querySelector(`[name="${CSS.escape(error.details[0]?.field ?? "")}"]`);
  field?.setAttribute("aria-invalid", "true");
  if (field instanceof HTMLElement) field.focus();
}

/** @param {HTMLElement} source */
export function clearErrors(source) {
  source.querySelector(".error")?.replaceChildren();
  source.querySelectorAll("[aria-invalid]").forEach((field) => field.removeAttribute("aria-invalid"));
}

/**
 * Does what the server's answer asks for.
 * @param {Done} done
 * @param {string} [into]
 */
export async function finish({ message, html, location: next }, into) {
  if (html) {
    const place = find(`#${into ?? "result"}`);
    place.innerHTML = html;
    localise(place);
    if (place instanceof HTMLDialogElement) {
      await showDialog(place);
      // What it showed may be a secret.
      place.replaceChildren();
    }
  }
  if (next) {
    if (message) tabStorage.setItem("notice", message);
    return location.assign(next);
  }
  await refresh();
  if (message) toast(message);
}

/**
 * Until a write has succeeded, each new try carries the same idempotency key, even after a reload. So a write whose
 * response was lost is not made twice.
 * @param {string} url
 * @param {unknown} [body]
 * @returns {Promise<Done>}
 */
async function postOnce(url, body) {
  const name = `idempotency-key ${url}`;
  const key = tabStorage.getItem(name) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  tabStorage.setItem(name, key);
  try {
    const done = await post(url, body, { "idempotency-key": key });
    tabStorage.removeItem(name);
    return done;
  } catch (error) {
    if (!(error instanceof Refusal) || error.code !== "idempotency_conflict") throw error;
    tabStorage.removeItem(name);
    const message = "Your earlier try went through, with the values it had then. Reload to see it, or send this as well.";
    throw new Refusal(error.status, { message });
  }
}

/** @param {HTMLElement} source A button or a form with `data-post`. */
export async function act(source) {
  const { post: url = "", confirm: text, title = "", into } = source.dataset;
  const form = source instanceof HTMLFormElement ? source : undefined;
  const button = form ? find("button:not([type=button])", form) : source;
  if (button.ariaBusy) return;
  const isDangerous = button.classList.contains("danger");
  if (text && !(await confirm({ title, text, label: button.innerText, isDangerous }))) return;
  clearErrors(source);
  forgetRefresh();
  button.ariaBusy = "true";
  let done;
  try {
    done = await postOnce(url, form && fieldsOf(form));
  } catch (error) {
    if (error instanceof Refusal && error.status === 401) return location.reload();
    return explain(source, error);
  } finally {
    button.ariaBusy = null;
  }
  source.closest("dialog")?.close();
  await finish(done, into);
  if (!form?.hasAttribute("data-keep")) form?.reset();
}
