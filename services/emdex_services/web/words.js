// Numbers, times and methods as a user reads them.

const NUMBER = new Intl.NumberFormat("en");
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const number = (value) => NUMBER.format(value);
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(share * 100)}%`;
export const moment = (iso) => MOMENT.format(new Date(iso));

export function duration(seconds) {
  if (seconds < 90) return `${Math.max(1, Math.round(seconds))} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** The engine's messages are sentences without a capital or a full stop. */
export function sentence(text) {
  return text.replace(/^./, (first) => first.toUpperCase()).replace(/([^.?!])$/, "$1.");
}
