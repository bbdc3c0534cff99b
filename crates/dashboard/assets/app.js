/** Wires up what every signed-in page shares. */

import { act, clearErrors, explain } from "./actions.js";
import { keepFresh, localise } from "./live.js";
import { Refusal, post } from "./request.js";
import { copy, find, on, showDialog, tabStorage, toast } from "./widgets.js";

on("click", "button[data-post]", act);
on("submit", "form[data-post]", (form, event) => {
  event.preventDefault();
  act(form);
});
on("input", "form[data-post]", clearErrors);
// "All events" and particular types exclude each other.
on("change", "input[name=events]", (changed) => {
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
on("click", "[data-open]", (button) => showDialog(find(`#${button.dataset.open}`)));
on("click", "[data-close]", (button) => button.closest("dialog")?.close());
on("click", "[data-copy]", copy);
on("click", "#sign-out", async (button) => {
  try {
    await post("/v1/sign-out");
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
localise(document);
keepFresh();
