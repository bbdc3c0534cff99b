/**
 * Makes Chromium tag what it would leave out, and finds what a screen reader would miss.
 * @param {boolean} isAccessible Whether to look for faults, which needs the page to be laid out.
 * @returns {string[]} What the author has to change.
 */
(isAccessible) => {
  const MAX_FAULTS = 10;
  /** @type {(selector: string) => Element[]} */
  const select = (selector) => [...Document.prototype.querySelectorAll.call(document, selector)];
  /** @type {(element: Element) => boolean} */
  const hasLabel = (element) =>
    ["alt", "aria-label", "aria-labelledby", "title"].some((name) => element.getAttribute(name)?.trim()) ||
    Boolean(element.querySelector(":scope > title")?.textContent?.trim());

  for (const cell of select("td, th")) {
    if (!cell.textContent?.trim()) cell.setAttribute("data-renderhook-empty", "");
  }
  for (const picture of select("svg:not([role]), canvas:not([role])")) {
    if (hasLabel(picture)) picture.setAttribute("role", "img");
  }
  if (!isAccessible) return [];

  /** @type {(element: Element) => string} */
  const describe = (element) => {
    const source = element.getAttribute("src")?.split(/[?#,;]/)[0];
    const name = ["id", "class"].find((attribute) => element.getAttribute(attribute));
    const detail = source ? ` src="${source}"` : name ? ` ${name}="${element.getAttribute(name)}"` : "";
    return `<${element.localName}${detail.slice(0, 100).replace(/\p{Cs}/gu, "")}>`;
  };
  /** @type {(element: Element) => boolean} */
  const isContent = (element) => {
    if (!element.checkVisibility({ visibilityProperty: true })) return false;
    const { width, height } = element.getBoundingClientRect();
    return width * height > 0 && !element.closest("[aria-hidden=true]");
  };

  const faults = [];
  if (window === window.top && !select(":root")[0]?.getAttribute("lang")?.trim()) {
    faults.push('Give the document a language, such as <html lang="en">.');
  }
  for (const picture of select("img:not([alt='']), svg:not(svg *), canvas, [role=img]")) {
    const isExcused =
      picture.matches("[role=presentation], [role=none], svg:not([role]):has(text)") ||
      picture.parentElement?.closest("[role=img]");
    if (hasLabel(picture) || isExcused || !isContent(picture)) continue;
    const advice = picture.localName === "img" ? 'alt text, or alt=""' : 'an aria-label, or aria-hidden="true"';
    faults.push(`Give ${describe(picture)} ${advice} if it is decoration.`);
  }
  for (const element of select("body, body :not(svg *)")) {
    if (getComputedStyle(element).filter === "none" || !isContent(element)) continue;
    if (element.textContent?.trim() || hasLabel(element) || element.querySelector("img:not([alt=''])")) {
      faults.push(`Remove the CSS filter from ${describe(element)}: it turns content into a picture without tags.`);
    }
  }
  return [...new Set(faults)].slice(0, MAX_FAULTS);
};
