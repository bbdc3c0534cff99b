/**
 * Lays the page out, which is what makes it ask for fonts and backgrounds, and waits for the fonts.
 * Properties come from the prototype because an element's name can hide those of `document`.
 * @param {boolean} finishesAnimations
 */
async (finishesAnimations) => {
  const fonts = Reflect.get(Document.prototype, "fonts", document);
  // A font in a `data:` URL gives require-fonts.js no chance to run. Changing its rule makes it load again.
  if ([...fonts].some((face) => face.display === "optional")) {
    /** @type {any[]} */
    const parents = [...Reflect.get(Document.prototype, "styleSheets", document)].filter(
      ({ href }) => !href || href.startsWith("data:"),
    );
    for (const rule of parents) {
      if (rule instanceof CSSFontFaceRule) rule.style.setProperty("font-display", "block");
      else parents.push(...(rule.cssRules ?? []));
    }
  }
  Reflect.get(Document.prototype, "documentElement", document)?.getBoundingClientRect();
  if (finishesAnimations) {
    for (const animation of Document.prototype.getAnimations.call(document)) {
      if (animation.playState === "running" && Number.isFinite(animation.effect?.getComputedTiming().endTime))
        animation.finish();
    }
    for (const animation of Document.prototype.querySelectorAll.call(
      document,
      "animate, animateMotion, animateTransform, set",
    )) {
      const picture = /** @type {SVGElement} */ (animation).ownerSVGElement;
      picture?.pauseAnimations();
      picture?.setCurrentTime(3600);
    }
  }
  await fonts.ready;
};
