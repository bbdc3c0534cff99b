/** Sends the file of a new batch, with the form's other fields in the query. */

import { act } from "./actions.js";
import { postOnce } from "./request.js";
import { on } from "./widgets.js";

on("submit", "#new-batch form", (form, event) => {
  event.preventDefault();
  act(form, async () => {
    const fields = new FormData(/** @type {HTMLFormElement} */ (form));
    const query = new URLSearchParams();
    for (const [name, value] of fields) {
      if (typeof value === "string" && value.trim()) query.set(name, value.trim());
    }
    const batch = await postOnce(`/v1/batches/upload?${query}`, fields.get("file"));
    return { location: `/batches/${batch.id}` };
  });
});
