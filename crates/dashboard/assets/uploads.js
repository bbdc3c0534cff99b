/** Sends the file that is chosen in an input with `data-upload="URL"`, and then shows its `data-message`. */

import { explain, finish } from "./actions.js";
import { post } from "./request.js";
import { on } from "./widgets.js";

on("change", "[data-upload]", async (element) => {
  const input = /** @type {HTMLInputElement} */ (element);
  const file = input.files?.[0];
  if (!file) return;
  try {
    await post(input.dataset.upload ?? "", file);
    await finish({ message: input.dataset.message, location: location.href });
  } catch (error) {
    input.value = "";
    explain(input, error);
  }
});
