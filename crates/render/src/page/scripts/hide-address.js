/** Chromium would name an untitled page by its address, which may hold a secret. A no-break space is a title. */
() => {
  if (!Reflect.get(Document.prototype, "title", document)) Reflect.set(Document.prototype, "title", "\u00a0", document);
};
