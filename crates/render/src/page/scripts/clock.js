/**
 * Replaces the page's timers, animation frames and dates with ones that keep real time but can skip ahead.
 * Chromium's own virtual time cannot be turned off again, so a reused process would print wrong dates.
 */
() => {
  /**
   * @typedef {object} Timer
   * @property {number} id
   * @property {number} due
   * @property {number} delay
   * @property {boolean} repeats
   * @property {Function} callback
   * @property {unknown[]} args
   */
  const realNow = performance.now.bind(performance);
  const realDateNow = Date.now;
  const realFrame = requestAnimationFrame.bind(globalThis);
  const { scheduler } = /** @type {any} */ (globalThis);
  /** @type {(task: () => void, options: {delay: number}) => Promise<void>} */
  const postTask = scheduler.postTask.bind(scheduler);

  /** @type {Timer[]} The earliest first. */
  const timers = [];
  /** @type {Map<number, FrameRequestCallback>} */
  const frames = new Map();
  /** @type {Timer | undefined} */
  let latest;
  let lastId = 0;
  let skipped = 0;
  let wakeAt = Infinity;
  let isStopped = false;

  const now = () => realNow() + skipped;
  /** In real time. With no delay it gives other tasks their turn. */
  const sleep = (delay = 0) => postTask(() => {}, { delay: Math.ceil(delay) });

  /** @param {() => void} callback */
  const reportingErrors = (callback) => {
    try {
      callback();
    } catch (error) {
      reportError(error);
    }
  };

  const scheduleWake = () => {
    const at = (timers[0]?.due ?? Infinity) - skipped;
    if (at >= wakeAt) return;
    wakeAt = at;
    sleep(Math.max(0, at - realNow())).then(() => {
      if (wakeAt !== at) return;
      wakeAt = Infinity;
      if (!isStopped && (timers[0]?.due ?? Infinity) <= now()) runNextTimer();
      if (!isStopped) scheduleWake();
    });
  };

  /** @param {Timer} timer */
  const enqueue = (timer) => {
    timer.due = now() + timer.delay;
    timers.splice(timers.findLastIndex((other) => other.due <= timer.due) + 1, 0, timer);
    scheduleWake();
    return timer.id;
  };

  /** @param {number | string | undefined} id */
  const cancel = (id) => {
    const index = timers.findIndex((timer) => timer.id === Number(id));
    if (index >= 0) timers.splice(index, 1);
  };

  /** @param {number} time */
  const skipTo = (time) => {
    skipped += Math.max(0, time - now());
    scheduleWake();
  };

  const runNextTimer = () => {
    const timer = timers.shift();
    if (!timer) return;
    skipTo(timer.due);
    if (timer.repeats) enqueue(timer);
    if (!clock.mayRun(timer)) return cancel(timer.id);
    latest = timer;
    sleep().then(() => latest === timer && (latest = undefined));
    reportingErrors(() => timer.callback.apply(globalThis, timer.args));
  };

  const runFrame = () => {
    const time = now();
    for (const [id, callback] of [...frames]) {
      if (frames.delete(id)) reportingErrors(() => callback(time));
    }
  };

  /** @param {boolean} repeats */
  const setter =
    (repeats) =>
    (/** @type {TimerHandler} */ handler, delay = 0, /** @type {unknown[]} */ ...args) => {
      const callback = typeof handler === "function" ? handler : () => (0, eval)(String(handler));
      return enqueue({ id: ++lastId, due: 0, delay: Math.max(repeats ? 4 : 1, delay | 0), repeats, callback, args });
    };

  let hasRealFrame = false;
  Object.assign(globalThis, {
    setTimeout: setter(false),
    setInterval: setter(true),
    clearTimeout: cancel,
    clearInterval: cancel,
    requestIdleCallback: (/** @type {IdleRequestCallback} */ callback) =>
      setter(false)(callback, 1, { didTimeout: false, timeRemaining: () => 50 }),
    cancelIdleCallback: cancel,
    requestAnimationFrame: (/** @type {FrameRequestCallback} */ callback) => {
      frames.set(++lastId, callback);
      if (!hasRealFrame) {
        hasRealFrame = true;
        realFrame(() => {
          hasRealFrame = false;
          if (!isStopped) runFrame();
        });
      }
      return lastId;
    },
    cancelAnimationFrame: (/** @type {number} */ id) => frames.delete(id),
  });
  performance.now = now;
  Date.now = () => realDateNow() + Math.floor(skipped);
  globalThis.Date = Date.prototype.constructor = new Proxy(Date, {
    construct: (real, args, target) => Reflect.construct(real, args.length ? args : [real.now()], target),
    apply: (real) => String(new real(real.now())),
  });

  const clock = {
    timers,
    frames,
    now,
    realNow,
    sleep,
    skipTo,
    runNextTimer,
    runFrame,
    /** @type {(timer: Timer) => boolean} */
    mayRun: () => true,
    /** The timer whose callback is running, or has only just returned. */
    currentTimer: () => latest,
    /** A frame that is out of sight may never be drawn, so this does not wait for long. */
    drawnFrame: () =>
      Promise.race([new Promise(realFrame), sleep(globalThis === /** @type {unknown} */ (top) ? 5000 : 100)]).then(() =>
        sleep(),
      ),
    isStopped: () => isStopped,
    stop: () => {
      isStopped = true;
    },
  };
  return clock;
};
