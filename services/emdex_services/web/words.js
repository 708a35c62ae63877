// Numbers, times and methods as a user reads them.

const NUMBER = new Intl.NumberFormat("en");
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const number = (value) => NUMBER.format(value);
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share, digits = 0) => `${(share * 100).toFixed(digits)}%`;
export const moment = (iso) => MOMENT.format(new Date(iso));

export function duration(seconds) {
  if (seconds < 90) return `${Math.max(1, Math.round(seconds))} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

// The engine writes for programmers. These are its names for what the page has labels for.
const LABELS = [
  [/; if that is as intended, index with allow_removal.*/, ""],
  [/\bphone_photo\b/g, "“A phone photo of a sample”"],
  [/\bany_rotation\b/g, "“At any angle”"],
  [/\bany_scale\b/g, "“At any size”"],
  [/\bany_camera\b/g, "“In any light”"],
  [/\bkey_pattern\b/g, "“Details in the paths”"],
  [/\bgroup_by\b/g, "the grouping"],
  [/\bpixel_size\b/g, "pixel size"],
  [/\blongest_side\b/g, "longest side"],
  [/\bvalue_range\b/g, "range of values"],
];

/** The engine's messages are sentences without a capital or a full stop. */
export function sentence(message) {
  const text = LABELS.reduce((so, [name, label]) => so.replace(name, label), message);
  return text.replace(/^./, (first) => first.toUpperCase()).replace(/([^.?!])$/, "$1.");
}
