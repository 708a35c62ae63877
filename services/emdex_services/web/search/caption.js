// What is written beside a picture.

import { h } from "../dom.js";
import { percent } from "../words.js";
import { letter, tint } from "./query.js";
import { isSeen, LEAST_SEEN } from "./requests.js";

/** A path whose folder gives way first when room is short. */
export function pathLabel(path) {
  const cut = path.lastIndexOf("/") + 1;
  const folder = cut > 0 && h("span.folder", {}, path.slice(0, cut));
  return h("span.path", { title: path }, folder, h("span.file", {}, path.slice(cut)));
}

export const estimate = (share) =>
  isSeen(share) ? `about ${percent(share)}` : `under ${percent(LEAST_SEEN)}`;

/** For each part, a bar of the hit's estimated share, with a tick at the share that was asked. */
export function meters(hit, parts) {
  if (!hit.coverage) return h("small", {}, `distance ${hit.distance.toPrecision(3)}`);
  return parts.map((part, at) =>
    h(
      "span.meter",
      { vars: { ...tint(part), filled: hit.coverage[at], asked: part.share } },
      parts.length > 1 && h("b", {}, letter(part)),
      h("span.bar"),
      h(isSeen(hit.coverage[at]) ? "span" : "small", {}, estimate(hit.coverage[at])),
    ),
  );
}
