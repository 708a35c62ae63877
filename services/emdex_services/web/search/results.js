// The ranked list. It shows as soon as it comes; pictures and lights follow.

import { button, toggle } from "../controls.js";
import { fill, h, latest } from "../dom.js";
import { holding } from "../lanes.js";
import { failure, notice, reporting, toast } from "../notices.js";
import { count, percent } from "../words.js";
import { walkWithArrows } from "./arrows.js";
import { compare } from "./compare.js";
import { HitTile } from "./hit.js";
import { PAGE } from "./requests.js";
import { partName } from "./shares.js";
import { swatch } from "./swatch.js";

/** The query as a sentence, with its swatches for words. */
function heading({ picture, parts }) {
  const sample = (part) => swatch(picture, part, partName(part));
  if (parts[0].share === 1) return ["Pictures like ", sample(parts[0])];
  const joint = (at) => (at === 0 ? "" : at === parts.length - 1 ? " and " : ", ");
  const wanted = (part, at) => [
    joint(at),
    h("span.wanted", {}, `${percent(part.share)} of `, sample(part)),
  ];
  return ["Pictures with at least ", parts.map(wanted)];
}

async function copyLink() {
  // Browsers offer the clipboard only to pages on HTTPS or localhost.
  if (!navigator.clipboard)
    throw new Error("copy the link from the address bar: it holds this search");
  await navigator.clipboard.writeText(location.href);
  toast("link copied");
}

export class Results {
  #title = h("h1");
  #body = h("div.results-body");
  #status = h("p.unseen", { role: "status" });
  #share = button("Copy link", reporting(copyLink), { kind: "quiet", symbol: "link" });
  #lamp = toggle("Light the matches", {
    checked: true,
    onchange: ({ target }) => this.element.classList.toggle("lights-off", !target.checked),
  }).element;
  element = h(
    "section.results",
    { "aria-label": "Matches" },
    h("header.pane-head", {}, this.#title, h("div.tools", {}, this.#lamp, this.#share)),
    this.#status,
    this.#body,
  );

  /** `linkTo(key)` is the address of a search with a stored picture. */
  constructor({ linkTo, resetOptions, signal }) {
    Object.assign(this, { linkTo, resetOptions, nextSearch: latest(signal) });
  }

  /** Drop the list and whatever it still asks for, and wait for the next. */
  clear() {
    this.nextSearch();
    this.#lamp.hidden = this.#share.hidden = true;
    fill(this.#title, "Looking…");
    const blanks = Array.from({ length: PAGE }, () => h("li", {}, h("span.mount")));
    fill(this.#body, h("ul.grid.waiting", {}, blanks));
  }

  async show(search) {
    const signal = this.nextSearch();
    this.element.ariaBusy = "true";
    let content;
    try {
      const hits = await holding(search.hits(0, signal));
      content = hits.length ? this.#list(search, hits, signal) : this.#none(search);
      fill(this.#status, count(hits.length, "result"));
    } catch (error) {
      content = failure("The search failed", error, () => this.show(search));
    }
    if (signal.aborted) return;
    fill(this.#title, heading(search));
    fill(this.#body, content);
    this.#lamp.hidden = !search.lights;
    this.#share.hidden = !search.picture.key;
    this.element.ariaBusy = "false";
  }

  #none({ collection }) {
    if (!collection.images)
      return notice("Nothing to search yet", "This collection has no pictures in its index.");
    const reset = button("Reset options", this.resetOptions);
    return notice(
      "No picture passes the filters",
      "Loosen or remove them under More options.",
      reset,
    );
  }

  #list(search, first, signal) {
    const [tiles, grid] = [new Map(), walkWithArrows(h("ol.grid"))];
    const watcher = new IntersectionObserver((entries) => {
      for (const { target, isIntersecting } of entries)
        tiles.get(target.dataset.key).setVisible(isIntersecting);
    });
    signal.addEventListener("abort", () => watcher.disconnect());
    let offset = 0;
    const append = (hits) => {
      offset += hits.length;
      more.hidden = hits.length < PAGE;
      // The index may have changed between pages.
      for (const hit of hits.filter(({ key }) => !tiles.has(key))) {
        const at = tiles.size;
        const open = () => compare([...tiles.values()], at, signal);
        const tile = new HitTile(search, hit, {
          rank: at + 1,
          open,
          link: this.linkTo(hit.key),
          signal,
        });
        tiles.set(hit.key, tile);
        grid.append(tile.element);
        watcher.observe(tile.element);
      }
    };
    const showMore = async () => {
      const [from, shown] = [offset, tiles.size];
      const hits = await holding(search.hits(from, signal));
      if (from !== offset) return;
      append(hits);
      grid.children[shown]?.firstChild.focus({ preventScroll: true });
    };
    const more = button("Show more", reporting(showMore));
    append(first);
    return [grid, h("div.actions", {}, more)];
  }
}
