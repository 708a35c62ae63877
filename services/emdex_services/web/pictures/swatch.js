// A box's pixels, cut like a fabric sample.

import { h } from "../dom.js";
import { whole } from "./boxes.js";
import { thumbnail } from "./thumbnails.js";

const SIDE = 160;
const BLURRED = 32; // pixels of the preview
const bitmaps = new WeakMap();
const sharpening = new WeakMap();

/** Draw the largest square in the middle of the box. */
export async function paintSwatch(element, picture, box) {
  if (!bitmaps.has(picture)) bitmaps.set(picture, createImageBitmap(picture.blob));
  const bitmap = await bitmaps.get(picture);
  const [x, y, w, h] = box ?? whole(picture);
  const [side, scale] = [Math.min(w, h), bitmap.width / picture.width];
  const square = [x + (w - side) / 2, y + (h - side) / 2, side, side];
  const context = element.firstChild.getContext("2d");
  context.imageSmoothingQuality = "high";
  context.drawImage(bitmap, ...square.map((length) => length * scale), 0, 0, SIDE, SIDE);

  sharpening.get(element)?.abort();
  if (!picture.key || picture.shrink === 1 || side * scale >= BLURRED) return;
  const { signal } = sharpening.set(element, new AbortController()).get(element);
  const spot = { key: picture.key, page: picture.page, box: square };
  thumbnail(picture.collection, spot, signal, SIDE)
    .then(({ blob }) => createImageBitmap(blob))
    .then((sharp) => signal.aborted || context.drawImage(sharp, 0, 0, SIDE, SIDE))
    .catch(() => {}); // the blurred one stays
}

/** Without a `picture` it is blank, to be painted later. */
export function swatch(picture, box, attributes) {
  const element = h("span.swatch", attributes, h("canvas", { width: SIDE, height: SIDE }));
  if (picture) paintSwatch(element, picture, box);
  return element;
}
