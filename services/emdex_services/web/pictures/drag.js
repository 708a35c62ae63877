const LEAST_PIXELS = 5;

/** Calls `drag` as the pressed pointer moves. Resolves to whether it was let go, not cancelled. */
export function followDrag(press, drag) {
  const listening = new AbortController();
  const { promise, resolve } = Promise.withResolvers();
  let started = false;
  const handlers = {
    pointermove: (event) => {
      const distance = Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY);
      started ||= distance > LEAST_PIXELS;
      if (started) drag(event);
    },
    pointerup: () => resolve(true),
    pointercancel: () => resolve(false),
  };
  for (const [type, handle] of Object.entries(handlers)) {
    const own = (event) => event.pointerId === press.pointerId && handle(event);
    addEventListener(type, own, { signal: listening.signal });
  }
  const escaped = (event) => {
    if (event.key !== "Escape") return;
    event.preventDefault();
    resolve(false);
  };
  addEventListener("keydown", escaped, { signal: listening.signal });
  // A second finger means a pinch.
  addEventListener("pointerdown", () => resolve(false), {
    signal: listening.signal,
    capture: true,
  });
  press.currentTarget.setPointerCapture(press.pointerId);
  return promise.finally(() => listening.abort());
}
