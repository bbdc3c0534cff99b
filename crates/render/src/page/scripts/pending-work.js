/**
 * Counts the asynchronous work that the page has begun and that no timer or request accounts for, such as reading a
 * response's body. The clock must not skip ahead of it.
 * @param {() => number} realNow
 * @param {() => void} onRequest Called when a script starts a request.
 */
(realNow, onRequest) => {
  /** A worker need not reply, and a stream need not end. */
  const OPEN_ENDED_MS = 3000;
  /** @type {Set<{deadline: number}>} */
  const pending = new Set();
  const work = {
    messages: 0,
    hasWorkers: false,
    isPending: () => [...pending].some((item) => item.deadline > realNow()),
  };

  /** Returns the function that marks the work as done. */
  const begin = (timeout = Infinity) => {
    const item = { deadline: realNow() + timeout };
    pending.add(item);
    return () => void pending.delete(item);
  };

  /**
   * @param {any} owner
   * @param {string[]} names
   * @param {(method: Function, self: any, args: any[]) => unknown} apply
   */
  const wrap = (owner, names, apply) => {
    for (const name of names.filter((name) => owner?.[name])) owner[name] = new Proxy(owner[name], { apply });
  };

  /**
   * @param {any} owner
   * @param {string[]} names
   */
  const wrapPromises = (owner, names, timeout = Infinity) =>
    wrap(owner, names, (method, self, args) => Reflect.apply(method, self, args).finally(begin(timeout)));

  /**
   * @param {EventTarget} target
   * @param {string[]} events
   */
  const untilEvent = (target, events, timeout = Infinity) => {
    const end = begin(timeout);
    for (const event of events) target.addEventListener(event, end, { once: true });
  };

  wrap(globalThis, ["fetch"], (method, self, args) => {
    // A beacon, whose response no page can draw.
    if (args[1]?.method === "POST" && (args[1].keepalive || args[1].mode === "no-cors"))
      return Promise.resolve(new Response());
    onRequest();
    return Reflect.apply(method, self, args).finally(begin());
  });
  wrap(XMLHttpRequest.prototype, ["send"], (method, request, args) => {
    onRequest();
    Reflect.apply(method, request, args);
    if (request.readyState !== XMLHttpRequest.DONE) untilEvent(request, ["loadend", "abort"], 60_000);
  });
  wrapPromises(Response.prototype, ["json", "text", "blob", "arrayBuffer", "bytes", "formData"], OPEN_ENDED_MS * 4);
  wrapPromises(ReadableStreamDefaultReader.prototype, ["read"], OPEN_ENDED_MS);
  wrapPromises(Blob.prototype, ["text", "arrayBuffer", "bytes"]);
  wrapPromises(globalThis.SubtleCrypto?.prototype, [
    "digest",
    "importKey",
    "generateKey",
    "deriveKey",
    "deriveBits",
    "sign",
    "verify",
    "encrypt",
    "decrypt",
  ]);
  wrapPromises(WebAssembly, ["compile", "instantiate", "compileStreaming", "instantiateStreaming"]);
  wrapPromises(globalThis, ["createImageBitmap"]);
  wrapPromises(Reflect.get(globalThis, "scheduler"), ["postTask"], OPEN_ENDED_MS);
  wrapPromises(HTMLImageElement.prototype, ["decode"], OPEN_ENDED_MS);
  wrapPromises(OffscreenCanvas.prototype, ["convertToBlob"]);
  wrap(HTMLCanvasElement.prototype, ["toBlob"], (method, canvas, [callback, ...rest]) => {
    const end = begin(OPEN_ENDED_MS * 4);
    Reflect.apply(method, canvas, [(/** @type {Blob} */ blob) => (end(), callback(blob)), ...rest]);
  });
  wrap(
    FileReader.prototype,
    ["readAsDataURL", "readAsText", "readAsArrayBuffer", "readAsBinaryString"],
    (method, reader, args) => {
      Reflect.apply(method, reader, args);
      untilEvent(reader, ["loadend"]);
    },
  );
  wrap(IDBFactory.prototype, ["open"], (method, self, args) => {
    const request = Reflect.apply(method, self, args);
    untilEvent(request, ["success", "error"], OPEN_ENDED_MS);
    return request;
  });
  wrap(IDBDatabase.prototype, ["transaction"], (method, self, args) => {
    const transaction = Reflect.apply(method, self, args);
    untilEvent(transaction, ["complete", "abort"], OPEN_ENDED_MS);
    return transaction;
  });

  wrap(Worker.prototype, ["postMessage"], (method, worker, args) => {
    Reflect.apply(method, worker, args);
    untilEvent(worker, ["message", "error"], OPEN_ENDED_MS);
  });
  for (const name of ["Worker", "SharedWorker"]) {
    const construct = (/** @type {any} */ real, /** @type {unknown[]} */ args, /** @type {Function} */ target) => {
      work.hasWorkers = true;
      const worker = Reflect.construct(real, args, target);
      untilEvent(worker.port ?? worker, ["message", "error"], OPEN_ENDED_MS);
      return worker;
    };
    if (name in globalThis) Reflect.set(globalThis, name, new Proxy(Reflect.get(globalThis, name), { construct }));
  }

  // Frameworks split their rendering into tasks by posting messages to themselves.
  wrap(MessagePort.prototype, ["postMessage"], (method, port, args) => {
    work.messages++;
    return Reflect.apply(method, port, args);
  });

  // An image's load event, and a script's running, come a little after its request ends, or with no request at all.
  /** @param {Function} element */
  const untilLoaded = (element) => {
    const source = /** @type {PropertyDescriptor & {set: (url: string) => void}} */ (
      Object.getOwnPropertyDescriptor(element.prototype, "src")
    );
    /**
     * @this {HTMLElement}
     * @param {string} url
     */
    function set(url) {
      source.set.call(this, url);
      if (url) untilEvent(this, ["load", "error"], OPEN_ENDED_MS);
    }
    Object.defineProperty(element.prototype, "src", { ...source, set });
  };
  untilLoaded(HTMLImageElement);
  untilLoaded(HTMLScriptElement);

  return work;
};
