/**
 * Runs in every frame before the page's own scripts. It leaves an object through which the renderer moves the page,
 * a step at a time, to the state in which it stops changing.
 * @param {Function} makeClock clock.js
 * @param {Function} trackWork pending-work.js
 */
(makeClock, trackWork) => {
  const READY_ATTRIBUTE = "data-thirds-render-ready";
  /** A timer with a longer delay waits until the page has nothing else to do. */
  const SHORT_DELAY_MS = 5000;
  /** How far the clock may skip. A page that is still changing then is a clock or a spinner. */
  const SKIP_BUDGET_MS = 10_000;
  /** After that, only single timers of a second or more are run, if they are due before the page is this old. */
  const HORIZON_MS = 30_000;
  const LATE_DELAY_MS = 1000;
  /** Real time spent in the page's callbacks, after which the clock skips in larger steps. */
  const HURRY_AFTER_MS = 1500;
  const MAX_DRAWN_FRAMES = 30;
  /** For animations that count frames and ignore the clock. */
  const MAX_EXTRA_FRAMES = 600;
  const MAX_SCROLL_STEPS = 300;

  const clock = makeClock();
  const horizon = clock.now() + HORIZON_MS;
  const isTop = window === top;
  let budget = SKIP_BUDGET_MS;
  let spent = 0;
  let drawnFrames = 0;
  let extraFrames = 0;

  // Many invoices print themselves as they load, and the full browser would wait on its dialog.
  window.print = () => {};
  // The only value that a navigation to another site keeps.
  if (isTop) window.name = "";

  // A timer that keeps starting requests is polling, and would never let the network go idle.
  /** @type {Map<string, {since: number, requests: number}>} */
  const pollers = new Map();
  const timerKey = (/** @type {{callback: Function, delay: number}} */ timer) => `${timer.delay} ${timer.callback}`;
  const work = trackWork(clock.realNow, () => {
    const timer = clock.currentTimer();
    if (!timer) return;
    const poller = pollers.get(timerKey(timer)) ?? { since: clock.realNow(), requests: 0 };
    pollers.set(timerKey(timer), { ...poller, requests: poller.requests + 1 });
  });
  clock.mayRun = (/** @type {{callback: Function, delay: number}} */ timer) => {
    const poller = pollers.size && readyState() === null && pollers.get(timerKey(timer));
    return !poller || poller.requests < (clock.realNow() - poller.since > 3000 ? 3 : 30);
  };

  // Observers are told of changes only when a frame is drawn.
  let observed = 0;
  let observedAtLastFrame = 0;
  let hasObservers = false;
  /**
   * @param {"IntersectionObserver" | "ResizeObserver"} name
   * @param {object} overrides
   */
  const watchObservers = (name, overrides) => {
    const construct = (
      /** @type {any} */ real,
      /** @type {any[]} */ [callback, options],
      /** @type {Function} */ target,
    ) => {
      hasObservers = true;
      /** @this {unknown} */
      function notify(/** @type {unknown[]} */ ...args) {
        observed++;
        if (!clock.isStopped()) callback.apply(this, args);
      }
      return Reflect.construct(real, [notify, { ...options, ...overrides }], target);
    };
    Reflect.set(window, name, new Proxy(window[name], { construct }));
  };
  // On paper everything is in view.
  watchObservers("IntersectionObserver", { rootMargin: "1000000px", scrollMargin: "1000000px" });
  watchObservers("ResizeObserver", {});

  let hasScrollListener = false;
  EventTarget.prototype.addEventListener = new Proxy(EventTarget.prototype.addEventListener, {
    apply: (method, target, args) => {
      hasScrollListener ||= args[0] === "scroll";
      return Reflect.apply(method, target, args);
    },
  });

  /** @type {Map<string, Set<string>>} What was written on canvases, by font, for the check on missing glyphs. */
  const canvasText = new Map();
  for (const { prototype } of [CanvasRenderingContext2D, OffscreenCanvasRenderingContext2D]) {
    for (const name of /** @type {const} */ (["fillText", "strokeText"])) {
      prototype[name] = new Proxy(prototype[name], {
        apply: (method, pen, args) => {
          if (/[^\0-\x7f]/.test(args[0]) && !clock.isStopped())
            canvasText.set(pen.font, (canvasText.get(pen.font) ?? new Set()).add(String(args[0])));
          return Reflect.apply(method, pen, args);
        },
      });
    }
  }

  const root = () => /** @type {HTMLElement | null} */ (Reflect.get(Document.prototype, "documentElement", document));
  const readyState = () => root()?.getAttribute(READY_ATTRIBUTE) ?? null;
  const mute = (/** @type {string} */ event) =>
    addEventListener(event, (event) => event.stopImmediatePropagation(), true);

  /** Real time only: the page knows best when it is done. */
  const awaitSignal = async () => {
    if (readyState() !== "true") {
      /** @type {MutationObserver | undefined} */
      let observer;
      const changed = new Promise((resolve) => {
        observer = new MutationObserver(resolve);
        observer.observe(document, { subtree: true, attributeFilter: [READY_ATTRIBUTE] });
      });
      await Promise.race([changed, clock.sleep(250)]);
      observer?.disconnect();
    }
    if (readyState() === "true") return "ready";
    return clock.timers.length || clock.frames.size || work.isPending() ? "not_ready" : "not_ready_and_idle";
  };

  /** Runs the timers that are due within `duration`, then a frame. It stops early for work that takes real time. */
  const skip = async (/** @type {number} */ duration) => {
    const began = clock.realNow();
    const start = clock.now();
    const end = start + duration;
    // In a hurry each timer runs once a step, however short its interval.
    if (spent > HURRY_AFTER_MS) clock.skipTo(end);
    while (clock.timers[0]?.due <= end && !work.isPending()) {
      clock.runNextTimer();
      await clock.sleep();
    }
    if (!work.isPending()) {
      clock.skipTo(end);
      clock.runFrame();
    }
    spent += clock.realNow() - began;
    budget -= Math.min(duration, clock.now() - start);
  };

  /** Whether there were any. Those that never end are left as they are. */
  const finishAnimations = () => {
    const animations = /** @type {Animation[]} */ (Document.prototype.getAnimations.call(document));
    const ending = animations.filter(
      ({ playState, effect, timeline }) =>
        playState === "running" &&
        timeline === document.timeline &&
        Number.isFinite(effect?.getComputedTiming().endTime),
    );
    for (const animation of ending) animation.finish();
    return ending.length > 0;
  };

  /** @type {number | undefined} */
  let scrollSteps;
  /** Shows the page to its scroll listeners a screen at a time. False once it is back at the top. */
  const scrollOn = async () => {
    if (!hasScrollListener && !window.onscroll && !document.onscroll) return false;
    // Lazy content makes a page longer, but an endless feed must not be followed.
    scrollSteps ??= Math.min(MAX_SCROLL_STEPS, 3 * Math.floor((root()?.scrollHeight ?? 0) / innerHeight));
    if (scrollSteps < 0) return false;
    const before = scrollY;
    scrollBy({ top: innerHeight, behavior: "instant" });
    if (scrollY === before || --scrollSteps < 0) {
      scrollSteps = -1;
      // What scrolling revealed stays revealed.
      mute("scroll");
      scrollTo({ top: 0, behavior: "instant" });
      if (before > 0) budget = Math.max(budget, SHORT_DELAY_MS);
      return before > 0;
    }
    document.dispatchEvent(new Event("scroll", { bubbles: true }));
    await skip(300);
    return true;
  };

  let hasChangedSinceFrame = true;
  /** False if there is none. */
  const runLateTimer = async () => {
    const late = clock.timers.find(
      (/** @type {{repeats: boolean, delay: number, due: number}} */ timer) =>
        !timer.repeats && timer.delay >= LATE_DELAY_MS && timer.due < horizon,
    );
    if (!late) return false;
    hasChangedSinceFrame = true;
    // In one step, so that a spinner's timer runs once on the way.
    clock.skipTo(late.due);
    await skip(0);
    // What it starts may be animated. A clock's timer starts nothing, and is shorter.
    if (late.delay > SHORT_DELAY_MS) budget = Math.max(budget, SHORT_DELAY_MS);
    return true;
  };

  /** False if there was nothing left to do. */
  const step = async (/** @type {boolean} */ scrolls) => {
    const { messages } = work;
    await clock.sleep(work.isPending() ? 4 : 0);
    await clock.sleep();
    if (work.isPending()) return true;
    if (work.messages !== messages && budget > 0) {
      budget -= 10;
      return true;
    }

    const needsFrame = hasObservers && (hasChangedSinceFrame || observed !== observedAtLastFrame);
    const next = clock.timers.find((/** @type {{delay: number}} */ timer) => timer.delay <= SHORT_DELAY_MS);
    const isRunning = budget > 0 && (clock.frames.size > 0 || next);
    if ((finishAnimations() || (needsFrame && (!isRunning || drawnFrames === 0))) && drawnFrames < MAX_DRAWN_FRAMES) {
      drawnFrames++;
      observedAtLastFrame = observed;
      hasChangedSinceFrame = false;
      await clock.drawnFrame();
      return true;
    }
    if (isRunning) {
      hasChangedSinceFrame = true;
      const frameStep = spent > HURRY_AFTER_MS ? 1000 : 100;
      await skip(clock.frames.size ? frameStep : Math.max(frameStep / 2, next.due - clock.now()));
      return true;
    }
    if (clock.frames.size && extraFrames < MAX_EXTRA_FRAMES && spent < HURRY_AFTER_MS) {
      const began = clock.realNow();
      for (let frame = 0; frame < 10; frame++, extraFrames++) clock.runFrame();
      spent += clock.realNow() - began;
      return true;
    }
    return (scrolls && isTop && (await scrollOn())) || runLateTimer();
  };

  const driver = {
    canvasText,
    /** @param {{scrolls: boolean}} options */
    advance: async ({ scrolls }) => {
      // A sandboxed frame runs no callbacks, not even ours.
      if (!matchMedia("(scripting: enabled)").matches) return "settled";
      if (isTop && readyState() !== null) return awaitSignal();
      return (await step(scrolls)) ? "changing" : "settled";
    },
    /** Holds the page still for its capture. Returns whether it started a worker. */
    stop: () => {
      clock.runFrame();
      clock.stop();
      mute("resize");
      return work.hasWorkers;
    },
  };
  Object.defineProperty(window, Symbol.for("renderhook"), { value: driver });
};
