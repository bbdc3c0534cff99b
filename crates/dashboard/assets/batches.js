/** Sends the file of a new batch, with the form's other fields in the query. */

import { clearErrors, explain, finish } from "./actions.js";
import { post } from "./request.js";
import { find, on } from "./widgets.js";

on("submit", "#new-batch form", async (element, event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (element);
  const button = find(".primary", form);
  if (button.ariaBusy) return;
  const fields = new FormData(form);
  const query = new URLSearchParams();
  for (const [name, value] of fields) {
    if (typeof value === "string" && value.trim()) query.set(name, value.trim());
  }
  clearErrors(form);
  button.ariaBusy = "true";
  try {
    const batch = await post(`/v1/batches/upload?${query}`, fields.get("file"));
    await finish({ location: `/batches/${batch.id}` });
  } catch (error) {
    explain(form, error);
    button.ariaBusy = null;
  }
});
