/**
 * Puts the header and the footer where Chromium will, in the page that margins.html copies.
 * @param {string[]} templates
 */
(templates) => {
  for (const [index, id] of ["header", "footer"].entries()) {
    const holder = /** @type {HTMLElement} */ (Document.prototype.querySelector.call(document, `body > #${id}`));
    holder.innerHTML = templates[index] ?? "";
    // The holder is a flex row, which would drop the spaces in "Page <span>1</span> of <span>2</span>".
    if ([...holder.childNodes].some((node) => node instanceof Text && node.data.trim()))
      holder.innerHTML = `<div style="width: 100%">${holder.innerHTML}</div>`;
  }
};
