// A query, and its form in the address.
//
// It has a stored `key` or the number of an `upload`, `parts` and `options`. A part is
// `{ slot, box, share }`: the slot gives it a letter and a colour, and a null box is the whole picture.

const MOST_PARTS = 8;
const FIRST_SHARE = 0.2;
export const LEAST_SHARE = 0.01;
export const SWITCHES = ["any_rotation", "any_scale", "any_camera"];

export const WHOLE = [{ slot: 0, box: null, share: 1 }];
export const DEFAULTS = {
  method: "",
  colour: 1,
  any_rotation: false,
  any_scale: false,
  any_camera: false,
  prefix: "",
  where: [],
  group_by: "",
};

export const letter = (part) => String.fromCharCode(65 + part.slot);
export const tint = (part) => ({ tint: `var(--part-${part.slot})` });
export const total = (parts) => parts.reduce((sum, part) => sum + part.share, 0);
export const boxed = (parts) => parts.filter((part) => part.box);
export const hasRoom = (parts) => parts.length < MOST_PARTS;
const hundredths = (share) => Math.round(share * 100);

/** Give one part a share. The largest of the others give way, so that all fit in one picture. */
export function withShare(parts, slot, share) {
  const own = Math.min(hundredths(share), 101 - parts.length);
  const points = parts.map((part) => (part.slot === slot ? 0 : hundredths(part.share)));
  for (let over = points.reduce((a, b) => a + b) + own - 100; over > 0; over--) {
    points[points.indexOf(Math.max(...points))] -= 1;
  }
  return parts.map((part, at) => ({
    ...part,
    share: (part.slot === slot ? own : points[at]) / 100,
  }));
}

/** The parts with one more, which comes last. */
export function withBox(parts, box) {
  const others = boxed(parts);
  let slot = 0;
  while (others.some((part) => part.slot === slot)) slot += 1;
  return withShare([...others, { slot, box, share: 0 }], slot, FIRST_SHARE);
}

export function without(parts, slot) {
  const left = parts.filter((part) => part.slot !== slot);
  return left.length ? left : WHOLE;
}

const validShare = (share, otherwise) => (share >= LEAST_SHARE && share <= 1 ? share : otherwise);

function readParts(params) {
  let parts = [{ ...WHOLE[0], share: validShare(Number(params.get("share")), 1) }];
  for (const text of params.getAll("box").slice(0, MOST_PARTS)) {
    const [x, y, w, h, share] = text.split(",").map(Number);
    if (![x, y, w, h].every(Number.isFinite)) continue;
    parts = withBox(parts, [x, y, w, h]);
    parts = withShare(parts, parts.at(-1).slot, validShare(share, FIRST_SHARE));
  }
  return parts;
}

/** A filter is `{ field, test, value }`, in the address as three parameters. */
function readFilters(params) {
  const [tests, values] = [params.getAll("test"), params.getAll("value")];
  return params
    .getAll("field")
    .map((field, at) => ({ field, test: tests[at] ?? "is", value: values[at] ?? "" }));
}

export function fromParams(params) {
  const options = { ...DEFAULTS, where: readFilters(params) };
  for (const name of ["method", "prefix", "group_by"]) options[name] = params.get(name) ?? "";
  for (const name of SWITCHES) options[name] = params.get(name) === "true";
  const colour = Number.parseFloat(params.get("colour"));
  if (colour >= 0) options.colour = colour;
  return {
    key: params.get("key"),
    upload: params.get("upload"),
    parts: readParts(params),
    options,
  };
}

export function toParams(collection, { key, upload, parts, options: { where, ...options } }) {
  const params = new URLSearchParams({ collection: collection.name });
  if (key) params.set("key", key);
  if (upload) params.set("upload", upload);
  for (const { box, share } of parts) {
    if (box) params.append("box", [...box, share].join(","));
    else if (share < 1) params.set("share", share);
  }
  for (const [name, value] of Object.entries(options)) {
    if (value !== DEFAULTS[name]) params.set(name, value);
  }
  for (const filter of where) {
    for (const name of ["field", "test", "value"]) params.append(name, filter[name]);
  }
  return params;
}
