/** Wires up what every signed-in page shares. */

import { act, clearErrors, explain } from "./actions.js";
import { keepFresh, localise } from "./live.js";
import { post } from "./request.js";
import { copy, find, on, showDialog, toast } from "./widgets.js";

on("click", "button[data-post]", act);
on("submit", "form[data-post]", (form, event) => {
  event.preventDefault();
  act(form);
});
on("input", "form[data-post]", clearErrors);
on("change", "form[data-filter]", (form, event) => {
  if (event.target instanceof HTMLSelectElement && form instanceof HTMLFormElement) form.requestSubmit();
});
on("click", "[data-open]", (button) => showDialog(find(`#${button.dataset.open}`)));
on("click", "[data-close]", (button) => button.closest("dialog")?.close());
on("click", "[data-copy]", copy);
on("click", "#sign-out", async (button) => {
  try {
    await post("/v1/sign-out");
  } catch (error) {
    // A session that has already ended is refused, and is as signed out as it can be.
    if (![401, 403].includes(Object(error).status) || Object(error).code === "csrf_rejected") return explain(button, error);
  }
  location.assign("/sign-in");
});

const notice = sessionStorage.getItem("notice");
sessionStorage.removeItem("notice");
if (notice) toast(notice);
localise(document);
keepFresh();
