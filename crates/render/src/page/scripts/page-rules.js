/**
 * What the document's `@page` rules say of each kind of page, in CSS pixels. The unnamed kind comes first.
 * @param {string[]} fetchedCss Style sheets from other origins, whose rules a script may not read in place.
 */
(fetchedCss) => {
  const MM = 96 / 25.4;
  /** @type {Record<string, number[]>} */
  const SIZES = {
    a5: [148, 210],
    a4: [210, 297],
    a3: [297, 420],
    b5: [176, 250],
    b4: [250, 353],
    "jis-b5": [182, 257],
    "jis-b4": [257, 364],
    letter: [215.9, 279.4],
    legal: [215.9, 355.6],
    ledger: [279.4, 431.8],
  };

  /** @type {CSSPageRule[]} */
  const rules = [];
  /** @param {any} parent A style sheet, or a rule that holds others. */
  const collect = (parent) => {
    if (parent.media && !matchMedia(parent.media.mediaText || "all").matches) return;
    for (const rule of parent.cssRules ?? []) {
      if (rule instanceof CSSPageRule) rules.push(rule);
      else if (!(rule instanceof CSSStyleRule)) collect(rule);
    }
  };
  for (const css of fetchedCss) {
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(css);
    collect(sheet);
  }
  for (const sheet of Reflect.get(Document.prototype, "styleSheets", document)) {
    if (!sheet.href || sheet.href.startsWith("data:")) collect(sheet);
  }

  /** @param {string} length */
  const pixels = (length) => {
    try {
      return CSSNumericValue.parse(length.replace(/^0$/, "0px").replace(/r?em$/, "pc")).to("px").value;
    } catch {
      return null;
    }
  };
  const names = new Set(["", ...rules.map((rule) => rule.selectorText).filter((name) => !name.includes(":"))]);
  const pages = [...names].map((name) => {
    const styles = rules
      .filter((rule) => rule.selectorText === "")
      .concat(rules.filter((rule) => rule.selectorText === name));
    const value = (/** @type {string} */ property) =>
      styles.map(({ style }) => style.getPropertyValue(property)).findLast(Boolean) ?? "";
    const words = value("size").toLowerCase().split(" ");
    const sides = words.flatMap((word) => SIZES[word]?.map((side) => side * MM) ?? pixels(word) ?? []);
    const isLandscape = words.includes("landscape");
    return {
      name,
      width: (isLandscape ? sides.at(-1) : sides[0]) ?? null,
      isLandscape,
      margins: ["top", "right", "bottom", "left"].map((side) => pixels(value(`margin-${side}`))),
    };
  });
  return { pages, hasTitle: Boolean(Reflect.get(Document.prototype, "title", document)) };
};
