/**
 * Puts the header and the footer where Chromium will, in the page that margins.html copies.
 * @param {string[]} templates
 */
(templates) => {
  for (const [index, id] of ["header", "footer"].entries()) {
    const holder = /** @type {HTMLElement} */ (Document.prototype.querySelector.call(document, `body > #${id}`));
    holder.innerHTML = templates[index] ?? "";
  }
};
