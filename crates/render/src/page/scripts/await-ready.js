/**
 * Waits while the page says that it is not ready. A page that says nothing is ready.
 * @param {string} attribute
 */
(attribute) =>
  new Promise((resolve) => {
    const check = () => {
      if ((document.documentElement?.getAttribute(attribute) ?? "true") === "true") resolve(null);
    };
    new MutationObserver(check).observe(document, { subtree: true, attributeFilter: [attribute] });
    check();
  });
