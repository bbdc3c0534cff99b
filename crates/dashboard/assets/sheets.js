/** Shows a document at its true width, scaled to the available width. */

const observer = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) {
    /** @type {HTMLElement} */ (target).style.setProperty("--available-width", String(contentRect.width));
  }
});

/**
 * @param {HTMLElement} sheet
 * @param {{width?: number | string, height?: number | string}} size In CSS pixels.
 */
export function sizeSheet(sheet, { width, height }) {
  sheet.style.setProperty("--width", String(width));
  sheet.style.setProperty("--height", String(height));
  observer.observe(sheet);
}

for (const sheet of document.querySelectorAll(".sheet[data-width]")) {
  if (sheet instanceof HTMLElement) sizeSheet(sheet, sheet.dataset);
}
