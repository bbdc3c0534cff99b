/**
 * Measures the header and the footer, and writes them out again in a form that needs no loading but of `data:` URLs.
 * @param {{widths: number[], css: Record<string, string>}} request The widths of paper to try, and each fetched style sheet.
 * @returns {{html: string, heights: number[], hasFrame: boolean}[]}
 */
({ widths, css }) =>
  ["header", "footer"].map((id) => {
    const holder = /** @type {HTMLElement} */ (Document.prototype.querySelector.call(document, `body > #${id}`));
    const heights = widths.map((width) => {
      holder.style.width = `${width}px`;
      const boxes = [holder, ...holder.querySelectorAll("*")]
        .map((element) => element.getBoundingClientRect())
        .filter((box) => box.height);
      const { top, bottom } = holder.getBoundingClientRect();
      // The header hangs from the top of the paper, and the footer stands on its bottom.
      return Math.max(0, ...boxes.map((box) => (id === "header" ? box.bottom - top : bottom - box.top)));
    });

    const images = [...holder.querySelectorAll("img")];
    // In a document of its own, the copy loads nothing.
    const copy = new DOMParser().parseFromString("", "text/html").importNode(holder, true);
    for (const [index, image] of [...copy.querySelectorAll("img")].entries()) {
      for (const name of ["loading", "decoding", "srcset", "sizes"]) image.removeAttribute(name);
      image.setAttribute("src", images[index]?.currentSrc ?? "");
    }
    for (const element of copy.querySelectorAll("source, script")) element.remove();
    const links = /** @type {NodeListOf<HTMLLinkElement>} */ (holder.querySelectorAll("link"));
    for (const [index, link] of [...copy.querySelectorAll("link")].entries()) {
      const style = Object.assign(copy.ownerDocument.createElement("style"), {
        media: link.media,
        textContent: css[links[index]?.href ?? ""] ?? "",
      });
      link.replaceWith(style);
    }
    return { html: copy.innerHTML, heights, hasFrame: holder.querySelector("iframe, object, embed") !== null };
  });
