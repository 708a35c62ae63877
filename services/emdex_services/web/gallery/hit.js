// One hit in the grid. It loads and lights itself only while it is on screen.

import { persist } from "../api.js";
import { h, latest, liveLink } from "../dom.js";
import { icon } from "../icons.js";
import { lightLane } from "../lanes.js";
import { meter, pathLabel } from "../pictures/caption.js";
import { showThumbnail } from "../pictures/thumbnails.js";

function title({ key, metadata }, group) {
  if (!Object.hasOwn(metadata, group)) return pathLabel(key);
  const words = [h("span.field-name", {}, `${group}: `), h("span.file", {}, `${metadata[group]}`)];
  return h("span.path", { title: key }, words);
}

export class HitTile {
  #mount = h("span.mount");
  #frame = null;
  #overlay = null;

  /** `open` is what a click does, and `link()`, if given, the address of a search with it. */
  constructor(list, hit, { rank, open, link, signal }) {
    Object.assign(this, { list, hit, nextVisit: latest(signal) });
    const caption = h("span.caption", {}, h("span.rank", {}, `${rank}`), title(hit, list.group));
    const place = [
      hit.page && `page ${hit.page + 1}`,
      hit.box && `at ${hit.box[0]}, ${hit.box[1]}`,
    ];
    const facts = [!hit.coverage && `distance ${hit.distance.toPrecision(3)}`, ...place];
    const figure = [
      hit.coverage && meter(hit.coverage[0]),
      h("small", {}, facts.filter(Boolean).join(" · ")),
    ];
    const again = { title: "Search with this picture", "aria-label": `Search with ${hit.key}` };
    this.element = h(
      "li.hit",
      { "data-key": hit.key },
      h("button.tile", { type: "button", onclick: open }, this.#mount, caption, figure),
      link && liveLink("a.button.square.again", link, again, icon("search")),
    );
  }

  async setVisible(visible) {
    const [signal, { list, hit }] = [this.nextVisit(), this];
    if (!visible) return;
    this.#frame ??= await showThumbnail(this.#mount, list.collection, hit, signal);
    if (!this.#frame || !list.overlay || this.#overlay) return;
    const cover = (element) => this.#frame.replaceChildren(this.#frame.firstChild, element);
    const unlit = (error) => cover(h("small.unlit", { title: error.message }, "Not lit"));
    const light = () => lightLane.run(() => list.overlay(hit, signal), signal);
    const overlay = await persist(light, signal, unlit);
    if (!overlay) return;
    this.#overlay = overlay;
    cover(overlay);
  }
}
