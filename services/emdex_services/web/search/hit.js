// One hit in the grid. It loads and lights itself only while it is on screen.

import { h, latest } from "../dom.js";
import { icon } from "../icons.js";
import { lightLane } from "../lanes.js";
import { showThumbnail } from "../thumbnails.js";
import { distance, pathLabel } from "./caption.js";
import { lights } from "./lights.js";

export class HitTile {
  #mount = h("span.mount");
  #frame = null;
  #explanation = null;

  /** `open` shows it large, and `link` is the address of a search with it. */
  constructor(search, hit, { rank, open, link, signal }) {
    Object.assign(this, { search, hit, link, nextVisit: latest(signal) });
    const group = hit.metadata[search.options.group_by];
    const title =
      group === undefined ? pathLabel(hit.key) : h("span.path", {}, h("span.file", {}, `${group}`));
    const caption = h("span.caption", {}, h("span.rank", {}, `${rank}`), title);
    const again = {
      href: link,
      title: "Search with this picture",
      "aria-label": `Search with ${hit.key}`,
    };
    this.element = h(
      "li.hit",
      { "data-key": hit.key },
      h("button.tile", { type: "button", onclick: open }, this.#mount, caption, distance(hit)),
      h("a.button.square.again", again, icon("search")),
    );
  }

  /** The overlay for this hit. `run` decides when the request may go. */
  async lights(signal, run = (work) => work()) {
    this.#explanation ??= await run(() => this.search.explain(this.hit, signal));
    return lights(this.#explanation, this.search.parts);
  }

  async setVisible(visible) {
    const signal = this.nextVisit();
    if (!visible) return;
    this.#frame ??= await showThumbnail(this.#mount, this.search.collection, this.hit.key, signal);
    if (!this.#frame || !this.search.lights || this.#frame.childElementCount > 1) return;
    try {
      const overlay = await this.lights(signal, (work) => lightLane.run(work, signal));
      if (!signal.aborted) this.#frame.append(overlay);
    } catch (error) {
      if (!signal.aborted)
        this.#frame.append(h("small.unlit", { title: error.message }, "Not lit"));
    }
  }
}
