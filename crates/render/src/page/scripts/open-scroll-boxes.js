/**
 * Shows all that is in each box that scrolls. It grows to the height of its content, and its content shrinks to its
 * width, so it covers none of its neighbours. What `overflow: hidden` or `clip` cuts off stays cut off.
 * @param {(box: Element) => boolean} isOnPage Whether it is on the kind of page that is laid out now.
 * @returns {number[]} The zoom of each box that was changed.
 */
(isOnPage) => {
  const root = /** @type {HTMLElement} */ (Reflect.get(Document.prototype, "documentElement", document));
  const body = Reflect.get(Document.prototype, "body", document);
  const rootStyle = getComputedStyle(root);
  const scrolls = (/** @type {string} */ overflow) => /auto|scroll/.test(overflow);
  /** The window scrolls in place of the body, unless the root has an overflow of its own. */
  const isWindow = (/** @type {Element} */ box) => box === body && rootStyle.overflow === "visible";
  const hiddenWidth = (/** @type {Element} */ box) => box.scrollWidth - box.clientWidth;
  const hiddenHeight = (/** @type {Element} */ box) => box.scrollHeight - box.clientHeight;
  const height = (/** @type {Element} */ box) => box.getBoundingClientRect().height;

  /** @type {(parent: Element) => HTMLElement[]} Each before its own children. */
  const inside = (parent) => {
    const found = [parent];
    for (const element of found)
      for (const child of [...(element.shadowRoot?.children ?? []), ...element.children]) found.push(child);
    return found.slice(1).filter((element) => element instanceof HTMLElement);
  };

  /** @type {(box: HTMLElement) => HTMLElement[]} Nearest first, without the root. */
  const around = (box) => {
    const parent = box.parentElement ?? Reflect.get(box.getRootNode(), "host");
    return parent && parent !== root ? [parent, ...around(parent)] : [];
  };

  /** Such as a closed drawer. */
  const isOffThePage = (/** @type {HTMLElement} */ box) => {
    const { left, right } = box.getBoundingClientRect();
    const { position, transform, translate } = getComputedStyle(box);
    const isMoved = position !== "static" || transform !== "none" || translate !== "none";
    return isMoved && (right <= 0 || left >= Math.max(innerWidth, root.getBoundingClientRect().right));
  };

  /** @type {(box: HTMLElement, properties: Record<string, string | number>) => () => void} Returns how to undo it. */
  const restyle = (box, properties) => {
    const original = box.style.cssText;
    for (const [name, value] of Object.entries({ transition: "none", ...properties }))
      box.style.setProperty(name, String(value), "important");
    return () => void (box.style.cssText = original);
  };

  /** Without its positioned decoration, such as a closed menu. */
  const hiddenInFlow = (/** @type {HTMLElement} */ box) => {
    const positioned = inside(box).filter((element) => getComputedStyle(element).position === "absolute");
    const undos = positioned.map((element) => restyle(element, { display: "none" }));
    const hidden = { x: hiddenWidth(box), y: hiddenHeight(box) };
    for (const undo of undos) undo();
    return hidden;
  };

  const grow = (/** @type {HTMLElement} */ box) => {
    const style = getComputedStyle(box);
    // What is fixed is drawn again on each page, and does not continue on the next.
    if (style.position === "fixed") restyle(box, { position: "absolute" });
    if (box instanceof HTMLTextAreaElement) restyle(box, { width: style.width, "field-sizing": "content" });
    restyle(box, { "min-height": "max-content", "max-height": "none" });
  };

  /** The boxes around it grow too, up to one that was already cutting it off. */
  const showHeight = (/** @type {HTMLElement} */ box) => {
    const { bottom } = box.getBoundingClientRect();
    const parents = around(box).map((parent) => ({
      parent,
      hidden: hiddenHeight(parent),
      cutsOff:
        /hidden|clip/.test(getComputedStyle(parent).overflowY) &&
        !isWindow(parent) &&
        parent.getBoundingClientRect().bottom < bottom - 1,
    }));
    const before = height(box);
    grow(box);
    for (const { parent, hidden, cutsOff } of parents) {
      if (cutsOff) break;
      if (hiddenHeight(parent) > hidden + 1) grow(parent);
    }
    return height(box) > before;
  };

  /** The padding takes up the new room, so its content keeps its layout and shrinks like a picture. */
  const showWidth = (/** @type {HTMLElement} */ box, /** @type {number} */ hidden) => {
    const style = getComputedStyle(box);
    const width = box.offsetWidth;
    // Text does not shrink exactly in proportion.
    const added = hidden + width / 100;
    const zoom = width / (width + added);
    restyle(box, {
      zoom: Number(style.zoom) * zoom,
      "box-sizing": "border-box",
      flex: "none",
      width: `${width + added}px`,
      "min-width": 0,
      "max-width": "none",
      "padding-inline-end": `${parseFloat(style.paddingInlineEnd) + added}px`,
    });
    return zoom;
  };

  /** @type {number[]} */
  const zooms = [];
  // Inner boxes first, as they change the size of the content of outer ones.
  for (const box of inside(root).reverse()) {
    const style = getComputedStyle(box);
    const scrollsX = scrolls(style.overflowX);
    const scrollsY = scrolls(style.overflowY);
    if (!(scrollsX && hiddenWidth(box) > 1) && !(scrollsY && hiddenHeight(box) > 1)) continue;
    const isShown =
      box.checkVisibility({ opacityProperty: true, visibilityProperty: true }) &&
      Math.min(box.clientWidth, box.clientHeight) > 1 &&
      ![box, ...around(box)].some(isOffThePage);
    if (!isShown || isWindow(box) || !isOnPage(box)) continue;

    const hidden = hiddenInFlow(box);
    const isTall = scrollsY && hidden.y > 1 && showHeight(box);
    const isWide = scrollsX && hidden.x > 1;
    if (!isTall && !isWide) continue;
    zooms.push(isWide ? showWidth(box, hidden.x) : 1);
    // The final layout may differ by a few pixels from this one, so nothing is left to be cut off.
    restyle(box, {
      display: style.display === "block" ? "flow-root" : style.display,
      "min-width": style.minWidth === "auto" ? 0 : style.minWidth,
      "overflow-x": isWide ? "visible" : "clip",
      "overflow-y": scrollsY ? "visible" : "clip",
    });
  }
  return zooms;
};
