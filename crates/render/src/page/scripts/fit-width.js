/**
 * Opens the boxes that scroll, then zooms the page out until everything in its normal flow fits across the paper.
 * @param {{pageWidths: Record<string, number>, smallest: number, usesWindowWidth: boolean, isPrinted: boolean}} request
 *   `pageWidths` has the width inside the margins for each named kind of page, and for the unnamed one under "".
 *   The search stops below a zoom of `smallest`. `usesWindowWidth` is true if the page may have lengths in `vw`.
 * @param {(isOnPage: (box: Element) => boolean) => number[]} openScrollBoxes open-scroll-boxes.js
 * @returns {"unchanged" | "changed" | "too_wide"}
 */
({ pageWidths, smallest, usesWindowWidth, isPrinted }, openScrollBoxes) => {
  /** A background that overflows by less is a bleed, not content. */
  const BLEED = 100;
  const root = /** @type {HTMLElement} */ (Reflect.get(Document.prototype, "documentElement", document));
  const body = /** @type {HTMLElement} */ (Reflect.get(Document.prototype, "body", document) ?? root);
  const rootStyle = getComputedStyle(root);
  const bodyStyle = getComputedStyle(body);
  if (!bodyStyle.writingMode.startsWith("horizontal")) return "unchanged";

  // Chromium lays a page that overflows to the right out again, up to this much wider, and cuts off the rest.
  // That is no help to lengths in `vw`, which grow with it, and keep that size until the page is styled afresh.
  const chromiumShrink = !isPrinted || bodyStyle.direction === "rtl" || usesWindowWidth ? 1 : 1.5;
  const original = root.style.cssText;
  if (usesWindowWidth) {
    root.style.setProperty("display", "none", "important");
    root.getBoundingClientRect();
    root.style.cssText = original;
  }
  const ownZoom = Number(rootStyle.zoom);
  const rootMargins = parseFloat(rootStyle.marginLeft) + parseFloat(rootStyle.marginRight);
  const followsPage = Math.abs(root.getBoundingClientRect().width + rootMargins * ownZoom - innerWidth) <= 1;
  const range = new Range();
  let overflowsAtStart = false;

  /** How many times wider than `width` the content on pages called `name` is. */
  const overflow = (/** @type {string} */ name, /** @type {number} */ width) => {
    let widest = 0;
    /** Distances from the edge of the paper at which lines start. */
    const span = (/** @type {DOMRect} */ { left, right }) =>
      bodyStyle.direction === "rtl"
        ? [innerWidth - right - scrollX, innerWidth - left - scrollX]
        : [left + scrollX, right + scrollX];
    const count = (/** @type {DOMRect} */ box, /** @type {boolean} */ isPushedBack, tolerance = 1) => {
      const [start = 0, end = 0] = span(box);
      const isCut = end > width + tolerance || (isPushedBack && start < -tolerance);
      overflowsAtStart ||= isCut && start < 0;
      // What is centred overflows on both sides.
      if (box.width && box.height && isCut) widest = Math.max(widest, Math.max(width, end) - Math.min(0, start));
    };
    /** @type {[Element, string, boolean][]} */
    const queue = [[root, "", false]];
    for (const [element, inherited, isInPushedBack] of queue) {
      const style = getComputedStyle(element);
      if (style.display === "none" || /absolute|fixed/.test(style.position)) continue;
      const box = element.getBoundingClientRect();
      const isMoved =
        style.transform !== "none" ||
        style.translate !== "none" ||
        (style.position === "relative" && style.left !== "0px");
      if (isMoved && (span(box)[0] ?? 0) >= width) continue;
      // Content that is aligned to the end of the line overflows at its start. A negative margin is on purpose.
      const isPushedBack =
        isInPushedBack || (box.width > width + 1 && !isMoved && !style.marginInlineStart.startsWith("-"));
      const ownPage = style.getPropertyValue("page");
      const page = Object.hasOwn(pageWidths, ownPage) ? ownPage : inherited;
      const isReplaced = element.matches("img, svg, canvas, video, iframe, object, embed, input, select, textarea");
      const clips =
        element !== root &&
        (element !== body || rootStyle.overflowX !== "visible") &&
        (style.overflowX !== "visible" || /paint|content|strict/.test(style.contain));
      const children = [...(element.shadowRoot?.childNodes ?? []), ...element.childNodes];
      if (page === name && style.visibility === "visible") {
        const isPainted =
          style.backgroundColor !== "rgba(0, 0, 0, 0)" ||
          style.backgroundImage !== "none" ||
          style.borderWidth !== "0px";
        if (isReplaced || (clips && element.textContent?.trim())) count(box, isPushedBack);
        else if (isPainted) count(box, isPushedBack, style.display.startsWith("table") ? 1 : BLEED);
        for (const node of clips || isReplaced ? [] : children) {
          if (!(node instanceof Text) || !node.data.trim() || Math.abs(parseFloat(style.textIndent)) > 900) continue;
          range.selectNodeContents(node);
          count(range.getBoundingClientRect(), isPushedBack);
        }
      }
      if (!clips && !isReplaced)
        for (const child of children) if (child instanceof Element) queue.push([child, page, isPushedBack]);
    }
    return widest / width;
  };

  /** @param {{zoom?: number, widening?: number, isPinned?: boolean}} layout */
  const worstOverflow = ({ zoom = 1, widening = 1, isPinned = false }) => {
    const overflows = Object.entries(pageWidths).map(([name, pageWidth]) => {
      const width = pageWidth * widening;
      layOut(zoom, isPinned ? width * zoom : width);
      return overflow(name, width);
    });
    return Math.max(1, ...overflows);
  };
  const layOut = (/** @type {number} */ zoom, width = 0) => {
    root.style.cssText = original;
    if (zoom !== 1) root.style.setProperty("zoom", String(ownZoom * zoom), "important");
    if (width && followsPage)
      root.style.setProperty("width", `${width / (ownZoom * zoom) - rootMargins}px`, "important");
  };

  /** @type {(element: Element | null) => string} */
  const pageOf = (element) => {
    const name = element ? getComputedStyle(element).getPropertyValue("page") : "";
    return Object.hasOwn(pageWidths, name) ? name : pageOf(element?.parentElement ?? null);
  };
  const boxZooms = Object.entries(pageWidths).flatMap(([name, width]) => {
    layOut(1, width);
    return openScrollBoxes((box) => pageOf(box) === name);
  });
  if (boxZooms.some((zoom) => zoom < smallest)) return "too_wide";

  // The window takes its overflow from one of these two.
  const windowOverflow = rootStyle.overflowX === "visible" ? bodyStyle.overflowX : rootStyle.overflowX;
  const asWritten = /hidden|clip/.test(windowOverflow) ? 1 : worstOverflow({});
  if (
    asWritten === 1 ||
    (!overflowsAtStart && worstOverflow({ widening: Math.min(chromiumShrink, asWritten * 1.001) }) === 1)
  ) {
    layOut(1);
    return boxZooms.length ? "changed" : "unchanged";
  }
  // Zooming out gives the page more room, but content such as `width: 120%` grows to overflow that too. Then the
  // page is pinned to the width that it had, and shrinks like a picture.
  const gutter = 1 + Math.max(2, parseFloat(bodyStyle.marginInlineEnd)) / (asWritten * (pageWidths[""] ?? 1));
  for (const isPinned of [false, true]) {
    let zoom = 1 / (asWritten * gutter);
    for (let round = 0; round < 3 && zoom >= smallest; round++) {
      const left = worstOverflow({ zoom, isPinned });
      if (left === 1) {
        layOut(zoom, isPinned ? (pageWidths[""] ?? 0) * zoom : 0);
        return "changed";
      }
      zoom /= left * gutter;
    }
  }
  return "too_wide";
};
