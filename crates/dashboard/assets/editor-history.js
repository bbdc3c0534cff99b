/** The editor's History tab: a template's versions, each of which can be opened, restored or deleted. */

import { asTyped, hasNewContent, read, show, templateId, version } from "./editor-edits.js";
import { showError } from "./editor-errors.js";
import { parseJson } from "./json.js";
import { localise } from "./live.js";
import { post, request } from "./request.js";
import { confirm, find, make, on, whileBusy } from "./widgets.js";

/** @typedef {{version: number, created_at: string, source: string, schema: unknown, options: unknown}} Version */

let cursor = "";
/** The content of the version that was last opened, which is no loss if it is replaced. */
let opened = "";

const currentContent = () => JSON.stringify([read().source, read().schema, read().options]);

/**
 * Puts its content in the editor, unsaved.
 * @param {Version} chosen
 */
async function open(chosen) {
  const question = { title: `Open version ${chosen.version}?`, text: "It replaces the source that you have not saved.", label: "Replace" };
  if (hasNewContent(read()) && currentContent() !== opened && !(await confirm({ ...question, isDangerous: true }))) return false;
  show(asTyped(chosen));
  opened = currentContent();
  find("#editor").dispatchEvent(new Event("input", { bubbles: true }));
  return true;
}

/**
 * @param {Version} chosen
 * @param {HTMLButtonElement} button In the version's row, which is removed.
 */
async function deleteVersion(chosen, button) {
  const question = { title: `Delete version ${chosen.version}?`, text: "Renders that name it are refused. This cannot be undone.", label: "Delete" };
  if (!(await confirm({ ...question, isDangerous: true }))) return;
  try {
    await whileBusy(button, () => post(`/templates/${templateId}/versions/${chosen.version}/delete`));
    button.closest("li")?.remove();
  } catch (error) {
    showError(error);
  }
}

/**
 * @param {Version} item
 * @param {() => Promise<unknown>} save
 */
function row(item, save) {
  const time = make("time", { dateTime: item.created_at, className: "hint" });
  time.dataset.local = "";
  const view = make("button", { className: "small quiet", ariaLabel: `Open version ${item.version}` }, "Open");
  const restore = make("button", { className: "small", ariaLabel: `Restore version ${item.version}`, hidden: item.version === version }, "Restore");
  const remove = make("button", { className: "small danger", ariaLabel: `Delete version ${item.version}`, hidden: item.version === version }, "Delete");
  remove.addEventListener("click", () => deleteVersion(item, remove));
  view.addEventListener("click", () => open(item));
  restore.addEventListener("click", async () => (await open(item)) && whileBusy(restore, save));
  return make("li", { className: "row" }, make("div", { className: "grow" }, make("strong", { className: "clip" }, `Version ${item.version}`), time), view, restore, remove);
}

/**
 * @param {() => Promise<unknown>} save
 * @returns {() => Promise<void>} Lists the newest versions again.
 */
export function offerHistory(save) {
  const load = async (/** @type {boolean} */ isOlder) => {
    try {
      const response = await request(`/v1/templates/${templateId}/versions${isOlder ? `?cursor=${cursor}` : ""}`);
      const page = parseJson(await response.text());
      if (!isOlder) find("#versions").replaceChildren();
      find("#versions").append(...page.items.map((/** @type {Version} */ item) => row(item, save)));
      localise(find("#versions"));
      cursor = page.next_cursor;
      find("#older-versions").hidden = !cursor;
    } catch (error) {
      showError(error);
    }
  };
  on("click", "#history-tab", () => load(false));
  on("click", "#older-versions", (button) => whileBusy(button, () => load(true)));
  return () => load(false);
}
