// What is written beside a picture.

import { h } from "../dom.js";
import { percent } from "../words.js";

const TAIL = 10;

/** When room is short the folder gives way, then the middle of the name: its end tells it apart. */
export function pathLabel(path) {
  const cut = path.lastIndexOf("/") + 1;
  const folder = cut > 0 && h("span.folder", {}, path.slice(0, cut));
  const letters = [...new Intl.Segmenter().segment(path.slice(cut))].map(({ segment }) => segment);
  const tail = letters.length > 1.5 * TAIL ? letters.splice(-TAIL) : [];
  const name = [h("span.file", {}, letters.join("")), h("span.tail", {}, tail.join(""))];
  return h("span.path", { title: path }, folder, name);
}

/** A material's share, as a bar and a figure. */
export const meter = (share, digits) =>
  h(
    "span.meter",
    { vars: { filled: share } },
    h("span.bar"),
    h("span", {}, percent(share, digits)),
  );
