/**
 * Finds what the page asked for and the browser did not draw.
 * @param {{images: string[], svgFiles: string[], hasOtherStyles: boolean, isHidden: boolean, lasting: string}} request
 *   `images` were fetched for this frame, and `svgFiles` is the source of those that have text.
 *   `hasOtherStyles` is true if a script or another file may have styled it.
 *   `isHidden` is true if the page has no layout for now.
 * @param {(urls: Set<string>) => Promise<string[]>} findBrokenImages broken-images.js
 * @param {(text: string, font?: string) => string[]} findMissingGlyphs missing-glyphs.js
 */
async ({ images, svgFiles, hasOtherStyles, isHidden, lasting }, findBrokenImages, findMissingGlyphs) => {
  const root = /** @type {HTMLElement | null} */ (Reflect.get(Document.prototype, "documentElement", document));
  /** @type {(Document | ShadowRoot)[]} */
  const trees = [document];
  /** @type {(selector: string) => any[]} */
  const select = (selector) =>
    trees.flatMap((tree) => [...(tree === document ? Document.prototype : tree).querySelectorAll.call(tree, selector)]);
  for (const tree of isHidden ? [] : trees) {
    const elements = (tree === document ? Document.prototype : tree).querySelectorAll.call(tree, "*");
    for (const { shadowRoot } of elements) if (shadowRoot) trees.push(shadowRoot);
  }

  const urls = new Set(images);
  /** @type {string[]} */
  const broken = [];
  for (const image of /** @type {HTMLImageElement[]} */ (select("img"))) {
    const source = image.currentSrc || image.getAttribute("src")?.trim();
    if (!source || !image.complete) continue;
    if (!image.naturalWidth && !image.naturalHeight) broken.push(source);
    else if (/^(data|blob):/.test(source)) urls.add(source);
  }
  for (const element of select("image, feImage, input[type=image], video[poster]")) {
    const source = element.href?.baseVal ?? element.poster ?? element.src;
    if (/^(data|blob):/.test(source)) urls.add(source);
  }

  /** @type {[Element, string, CSSStyleDeclaration?][]} Text that is not in a text node, with where it stands. */
  const otherText = select("input:not([type=hidden], [type=password], [type=checkbox], [type=radio]), textarea").map(
    (field) => [field, field.value || field.placeholder],
  );
  // Reading every element's style is slow, so it is done only where it may find something.
  const css = select("style")
    .map((style) => style.textContent)
    .join("");
  const hasGeneratedText = /content\s*:[^;}]*(\\|attr\(|var\(|[^\0-\x7f])/i.test(css);
  const hasInlineImages =
    /url\(\s*["']?data:(?!font|application\/(x-)?font)/i.test(css) ||
    select("[style*='data:'], [background^='data:']").length > 0;
  // Paper has its own width and media queries, so a rule that does not apply now counts too.
  const ownStyles = select("[style*=overflow i]").map((element) => element.getAttribute("style"));
  let mayScroll =
    /(?<!-)overflow(-(x|y|inline|block)\s*:|\s*:(?!\s*(hidden|clip|visible)\s*([;}!]|$)))|@import/i.test(
      [css, ...ownStyles].join(";"),
    ) || select("textarea, dialog[open], link[rel~=stylesheet i][href^='data:']").length > 0;
  for (const element of hasOtherStyles || hasGeneratedText || hasInlineImages ? select("*") : []) {
    if (!isHidden && !element.checkVisibility()) continue;
    for (const pseudo of [null, "::before", "::after"]) {
      const style = getComputedStyle(element, pseudo);
      const { content } = style;
      if (pseudo && (content === "none" || style.display === "none")) continue;
      mayScroll ||= /auto|scroll/.test(style.overflow);
      const pictures = [
        style.backgroundImage,
        style.maskImage,
        style.listStyleImage,
        style.borderImageSource,
        content,
      ].join();
      for (const [, url = ""] of pictures.matchAll(/url\("((?:data|blob):(?:[^"\\]+|\\.)*)"\)/g)) {
        urls.add(
          url.replace(
            /\\([0-9a-f]+) |\\(.)/g,
            (_, hex, character) => character ?? String.fromCodePoint(parseInt(hex, 16)),
          ),
        );
      }
      if (pseudo) otherText.push([element, content.replace(/url\("(?:[^"\\]+|\\.)*"\)/g, ""), style]);
    }
  }

  /** @type {Set<string>} */
  const missing = new Set();
  const texts = [root, ...trees.slice(1)].map((tree) => tree?.textContent);
  // Whatever the machine's fonts can draw, any font falls back to. Only the rest needs a closer look.
  const suspects = findMissingGlyphs([...texts, ...otherText.map(([, text]) => text)].join(""));
  if (suspects.length && !isHidden) {
    const suspect = new RegExp(
      `[${suspects.map((character) => `\\u{${character.codePointAt(0)?.toString(16)}}`).join("")}]`,
      "gu",
    );
    for (const element of select(":not(textarea)")) {
      if (
        element.matches(
          "canvas, video, audio, object, iframe, details:not([open]), select:not([multiple], [size]) option:not(:checked)",
        )
      )
        continue;
      for (const node of element.childNodes) if (node instanceof Text) otherText.push([element, node.data]);
    }
    for (const [element, text, pseudoStyle] of otherText) {
      const found = text.match(suspect);
      const box = element.closest("select") ?? element;
      if (
        !found ||
        !(
          box.checkVisibility({ opacityProperty: true, visibilityProperty: true }) ||
          getComputedStyle(box).display === "contents"
        )
      )
        continue;
      const { fontStyle, fontWeight, fontFamily, fontSize } = pseudoStyle ?? getComputedStyle(element);
      if (fontSize !== "0px")
        for (const character of findMissingGlyphs(found.join(""), `${fontStyle} ${fontWeight} 32px ${fontFamily}`))
          missing.add(character);
    }
    for (const rule of select("style").flatMap((style) => [...(style.sheet?.cssRules ?? [])])) {
      for (const { style } of rule instanceof CSSPageRule ? /** @type {any} */ (rule.cssRules ?? []) : []) {
        const family = style.fontFamily || rule.style.fontFamily || getComputedStyle(root ?? document.body).fontFamily;
        for (const character of findMissingGlyphs(style.content, `32px ${family}`)) missing.add(character);
      }
    }
  }
  for (const [font, written] of Reflect.get(window, Symbol.for("renderhook"))?.canvasText ?? []) {
    for (const character of findMissingGlyphs([...written].join(""), font.replace(/[\d.]+px/, "32px")))
      missing.add(character);
  }

  broken.push(...(await findBrokenImages(urls)));
  const inlineSvgs = [...urls].flatMap((url) => {
    const [, type, content = ""] = url.match(/^data:(image\/svg[^,]*),(.*)/s) ?? [];
    const bytes = () =>
      Uint8Array.from(type?.endsWith("base64") ? atob(unescape(content)) : unescape(content), (byte) =>
        byte.charCodeAt(0),
      );
    return type && !broken.includes(url) ? new TextDecoder().decode(bytes()) : [];
  });
  // An image can use only the machine's fonts, or those that it embeds.
  for (const svg of [...svgFiles, ...inlineSvgs].filter(
    (svg) => svg.includes("<text") && !svg.includes("@font-face"),
  )) {
    const labels = [...new DOMParser().parseFromString(svg, "image/svg+xml").querySelectorAll("text")];
    for (const character of findMissingGlyphs(labels.map((label) => label.textContent).join("")))
      missing.add(character);
  }

  // These ask for nothing that fails: they just stay empty.
  const sourceOf = (/** @type {any} */ element) =>
    element.src || element.data || element.querySelector("source")?.src || "";
  const needsPlugIn = (/** @type {any} */ element) =>
    /^(data:)?(application\/(?!xhtml|xml|json)|video\/|audio\/)|^(?!data:)[^?#]*\.(pdf|swf|mp4|webm|mp3)([?#]|$)/i.test(
      element.type || sourceOf(element),
    );
  const media = [
    ...select("video:not([poster])"),
    ...select("object, embed, iframe[src^='data:']").filter(needsPlugIn),
  ].filter((element) => sourceOf(element) && (isHidden || element.checkVisibility()));
  const shorten = (/** @type {string[]} */ list) =>
    list.slice(0, 50).map((url) => url.slice(0, 2048).replace(/\p{Cs}/gu, ""));
  return {
    needsLayout: isHidden && (suspects.length > 0 || media.length > 0),
    brokenImages: shorten(broken),
    media: shorten(media.map(sourceOf)),
    hasFailedFont: [...Reflect.get(Document.prototype, "fonts", document)].some((face) => face.status === "error"),
    missingGlyphs: [...missing].slice(0, 20).map((character) => character.codePointAt(0)),
    mayScroll,
    isLasting: select(lasting).length > 0,
    isRightToLeft: select("body").some((body) => getComputedStyle(body).direction === "rtl"),
  };
};
