// A query, and its form in the address.
//
// It has a stored `key` and `page` or the name of an `upload`, `parts` and `options`. Without a
// picture, it browses the names that have `contains` in them.
// A part is `{ slot, box, share }`: the slot gives it a letter and a colour, and a null box
// is the whole picture.

import { readChoices, readPage, withChoices } from "../gallery/choices.js";

const LETTERS = [..."ABCDEFGH"];
const FIRST_SHARE = 0.2;
export const LEAST_SHARE = 0.01;

export const WHOLE = [{ slot: 0, box: null, share: 1 }];

export const letter = (part) => LETTERS[part.slot];
export const tint = (part) => ({ tint: `var(--part-${part.slot})` });
export const boxed = (parts) => parts.filter((part) => part.box);
export const hasRoom = (parts) => parts.length < LETTERS.length;
export const partName = (part) => (part.box ? `Box ${letter(part)}` : "Whole picture");
const hundredths = (share) => Math.round(share * 100);
const isFree = (parts, slot) => !parts.some((part) => part.slot === slot);
const freeSlot = (parts) => LETTERS.findIndex((_, slot) => isFree(parts, slot));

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
export function withBox(parts, box, share = FIRST_SHARE, slot = freeSlot(boxed(parts))) {
  return withShare([...boxed(parts), { slot, box, share }], slot, share);
}

export function without(parts, slot) {
  const left = parts.filter((part) => part.slot !== slot);
  return left.length ? left : WHOLE;
}

const validShare = (share, otherwise) => (share >= LEAST_SHARE && share <= 1 ? share : otherwise);

/** A box is `x,y,w,h,share`, and then its letter if that is not the first free one. */
function readParts(params) {
  let parts = [{ ...WHOLE[0], share: validShare(Number(params.get("share")), 1) }];
  for (const text of params.getAll("box").slice(0, LETTERS.length)) {
    const fields = text.split(",");
    const [x, y, w, h, share] = fields.map(Number);
    if (![x, y, w, h].every(Number.isFinite)) continue;
    const named = LETTERS.indexOf(fields[5]);
    const slot = named >= 0 && isFree(boxed(parts), named) ? named : undefined;
    parts = withBox(parts, [x, y, w, h], validShare(share, FIRST_SHARE), slot);
  }
  return parts;
}

function partParams(parts) {
  return parts.map((part, at) => {
    if (!part.box) return ["share", part.share < 1 && part.share];
    const named = part.slot === freeSlot(parts.slice(0, at)) ? [] : [letter(part)];
    return ["box", [...part.box, part.share, ...named].join(",")];
  });
}

export function fromParams(params) {
  return {
    key: params.get("key"),
    page: readPage(params),
    upload: params.get("upload"),
    contains: params.get("contains") ?? "",
    parts: readParts(params),
    options: readChoices(params),
  };
}

export function toParams(collection, { key, page, upload, contains, parts, options }) {
  const picture = Object.entries({ collection: collection.name, key, page, upload, contains });
  return withChoices([...picture, ...partParams(parts)], options);
}
