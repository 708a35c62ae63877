// A search as a list of hits: its heading, its lights, and its picture beside a hit.

import { h } from "../dom.js";
import { placed } from "../pictures/boxes.js";
import { pathLabel } from "../pictures/caption.js";
import { lights } from "../pictures/lights.js";
import { swatch } from "../pictures/swatch.js";
import { frame, showThumbnail } from "../pictures/thumbnails.js";
import { percent } from "../words.js";
import { boxed, letter, partName, tint } from "./query.js";

/** The query as a sentence, with its swatches for words. */
function heading({ picture, parts }) {
  const sample = (part) =>
    swatch(picture, part.box, { vars: tint(part), role: "img", "aria-label": partName(part) });
  if (parts[0].share === 1) return ["Pictures like ", sample(parts[0])];
  const joint = (at) => (at === 0 ? "" : at === parts.length - 1 ? " and " : ", ");
  const wanted = (part, at) => [
    joint(at),
    h("span.wanted", {}, `${percent(part.share)} of `, sample(part)),
  ];
  return ["Pictures with at least ", parts.map(wanted)];
}

function withBoxes(picture, parts) {
  const shown = frame(picture, picture.name);
  for (const part of boxed(parts)) {
    const vars = { ...tint(part), ...placed(part.box, picture) };
    shown.append(h("div.box", { vars }, h("span.tag", {}, letter(part))));
  }
  return shown;
}

/** Of a slide it shows the first box alone, which would be a speck on the whole. */
function queryFigure({ collection, picture, parts }, signal) {
  const mount = h("div.mount", {}, !picture.tiled && withBoxes(picture, parts));
  if (picture.tiled) showThumbnail(mount, collection, { ...picture, box: parts[0].box }, signal);
  const caption = h("figcaption", {}, h("span.label", {}, "Your picture"), pathLabel(picture.name));
  return h("figure.asked", {}, caption, mount);
}

export function matches(search) {
  const overlay = async (hit, signal) =>
    lights(await search.explain(hit, signal), search.parts.map(tint));
  return {
    collection: search.collection,
    group: search.options.group_by,
    lasting: Boolean(search.picture.key),
    heading: () => heading(search),
    beside: (signal) => queryFigure(search, signal),
    hits: (k, signal) => search.hits(k, signal),
    overlay: search.lights && overlay,
  };
}
