/** Wires up what every signed-in page shares. */

import { act } from "./actions.js";
import { clearErrors, explain, isEdited, resetForm } from "./forms.js";
import { keepFresh, localise, refresh } from "./live.js";
import { Refusal, fetchSession, post } from "./request.js";
import { copy, find, on, showDialog, tabStorage, toast } from "./widgets.js";

// The second click of a double click may land on a button that the first has put there.
addEventListener("click", (event) => {
  if (event.detail < 2 || !(event.target instanceof Element && event.target.closest("button:not(.repeatable)"))) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });
on("click", "button[data-post]", (button) => act(button));
on("change", "input[data-post]", (input) => /** @type {HTMLInputElement} */ (input).value && act(input));
on("submit", "form[data-post]", (form, event) => {
  event.preventDefault();
  act(form);
});
on("input", "form[data-post], dialog form", clearErrors);
addEventListener("beforeunload", (event) => {
  const isUnsaved = (/** @type {HTMLFormElement} */ form) => form.matches("[data-edit]") && form.checkVisibility() && isEdited(form);
  if ([...document.forms].some(isUnsaved)) event.preventDefault();
});
// "All events" and particular types exclude each other.
on("change", "[name=events] input", (changed) => {
  if (!(changed instanceof HTMLInputElement) || !changed.checked) return;
  for (const box of changed.closest("fieldset")?.querySelectorAll("input") ?? []) {
    if ((box.value === "*") !== (changed.value === "*")) box.checked = false;
  }
});
on("change", "form[data-filter]", (form, event) => {
  if (event.target instanceof HTMLSelectElement && form instanceof HTMLFormElement) form.requestSubmit();
});
// A filter's address leaves out what is empty, and means the same time in every zone.
on("formdata", "form[data-filter]", (form, event) => {
  const { formData } = /** @type {FormDataEvent} */ (event);
  for (const [name, value] of [...formData]) {
    if (value === "") formData.delete(name);
    else if (form.querySelector(`[type="datetime-local"][name="${name}"]`)) formData.set(name, new Date(`${value}`).toISOString());
  }
});
on("click", "[data-open]", (button) => {
  /** @type {HTMLDialogElement} */
  const dialog = find(`#${button.dataset.open}`);
  clearErrors(dialog);
  showDialog(dialog);
});
// Cancel drops what was typed. Escape, which is easily pressed by mistake, keeps it.
on("click", "[data-close]", (button) => {
  const form = button.closest("form");
  button.closest("dialog")?.close();
  if (form) resetForm(form);
  if (form?.matches("[data-edit]")) refresh();
});
on("click", "[data-copy]", copy);
on("click", "#sign-out", async (button) => {
  try {
    // Whichever session the browser has by now.
    await post("/v1/sign-out", {}, { "x-csrf-token": (await fetchSession()).dataset.csrf ?? "" });
  } catch (error) {
    // A session that has already ended is refused, and is as signed out as it can be.
    const isOver = error instanceof Refusal && ["unauthorized", "account_suspended"].includes(error.code ?? "");
    if (!isOver) return explain(button, error);
  }
  location.assign(button.dataset.next ?? "/");
});

const notice = tabStorage.getItem("notice");
tabStorage.removeItem("notice");
if (notice) toast(notice);
tabStorage.setItem(`query ${location.pathname}`, location.search);
localise(document);
keepFresh();
