// Says when the server is slow or gone, above whatever else is on the page.

import { button } from "./controls.js";
import { fill, h } from "./dom.js";
import { sentence } from "./words.js";

const SLOW_SECONDS = 10;
const SLOW = `The server has not answered for ${SLOW_SECONDS} seconds. It may be busy or stuck.`;
const overdue = new Set();
const words = h("span");
const stop = button("Stop waiting", () => {
  for (const request of overdue) request.abort();
});
const banner = h("p.banner.outage", { popover: "manual", role: "status" }, words, stop);
let lost = null;
document.body.append(banner);

function show() {
  const text = overdue.size ? SLOW : lost ? sentence(lost.message) : "";
  if (text === words.textContent) return;
  fill(words, text);
  stop.hidden = !overdue.size;
  banner.togglePopover(Boolean(text));
}

/** Report `error` until this is called with null. */
export function showLost(error) {
  lost = error;
  show();
}

/** The result of `request(signal)`. If it takes long the user is told, and may abort it. */
export async function timed(request) {
  const controller = new AbortController();
  const timer = setTimeout(() => show(overdue.add(controller)), SLOW_SECONDS * 1000);
  try {
    return await request(controller.signal);
  } finally {
    clearTimeout(timer);
    show(overdue.delete(controller));
  }
}
