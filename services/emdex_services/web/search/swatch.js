// A part's pixels, cut like a fabric sample.

import { h } from "../dom.js";
import { tint } from "./query.js";

const SIDE = 128;
const bitmaps = new WeakMap();

/** Draw the largest square in the middle of the part. */
export async function paintSwatch(element, picture, part) {
  if (!bitmaps.has(picture)) bitmaps.set(picture, createImageBitmap(picture.blob));
  const bitmap = await bitmaps.get(picture);
  const scale = bitmap.width / picture.width;
  const [x, y, w, h] = (part.box ?? [0, 0, picture.width, picture.height]).map((n) => n * scale);
  const side = Math.min(w, h);
  const context = element.firstChild.getContext("2d");
  context.imageSmoothingQuality = "high";
  context.drawImage(bitmap, x + (w - side) / 2, y + (h - side) / 2, side, side, 0, 0, SIDE, SIDE);
}

export function swatch(picture, part, label) {
  const attributes = { vars: tint(part), ...(label && { role: "img", "aria-label": label }) };
  const element = h("span.swatch", attributes, h("canvas", { width: SIDE, height: SIDE }));
  paintSwatch(element, picture, part);
  return element;
}
