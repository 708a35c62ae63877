// What is written beside a picture.

import { h } from "../dom.js";

/** A path whose folder gives way first when room is short. */
export function pathLabel(path) {
  const cut = path.lastIndexOf("/") + 1;
  const folder = cut > 0 && h("span.folder", {}, path.slice(0, cut));
  return h("span.path", { title: path }, folder, h("span.file", {}, path.slice(cut)));
}

export const distance = (hit) => h("small", {}, `distance ${hit.distance.toPrecision(3)}`);
