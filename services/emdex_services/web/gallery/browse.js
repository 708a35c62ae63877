// Every picture of a collection. Only the rows near the screen exist as elements.

import { post } from "../api.js";
import { button } from "../controls.js";
import { fill, h, latest, liveLink, setVars } from "../dom.js";
import { failure, notice } from "../notices.js";
import { pathLabel } from "../pictures/caption.js";
import { edition, showThumbnail } from "../pictures/thumbnails.js";
import { address } from "../route.js";
import { count, number } from "../words.js";
import { columnsOf, walkWithArrows } from "./arrows.js";
import { scope } from "./choices.js";
import { inUse } from "./filters.js";

const PAGE = 200;
const PAGES_KEPT = 50;
const SPARE_ROWS = 2;
// Browsers cannot lay out much taller elements. Past this, a pixel of scrolling covers more.
const TALLEST = 8_000_000;

export class Browser {
  #title = h("h1");
  #grid = walkWithArrows(h("ul.grid.window"));
  #track = h("div.track", {}, this.#grid);
  #message = h("div");
  #tiles = new Map();
  #pages = new Map();
  #total = 0;
  #loading = false;
  #listing;
  #listed;
  #wanted;
  #name = h("input", {
    type: "search",
    placeholder: "Any piece of a name…",
    "aria-label": "Find by name",
    oninput: () => this.view.change({ contains: this.#name.value }, "soon"),
  });
  #filter = button("Filter", () => this.view.options.addFilter(), { symbol: "plus" });
  element = h(
    "section.browse",
    { "aria-label": "All pictures" },
    h("header.pane-head", {}, this.#title, h("div.tools", {}, this.#name, this.#filter)),
    this.#message,
    this.#track,
  );

  /** A picture is a link to `linkTo(key)`. A plain click calls `open({ key })` instead, if given. */
  constructor(view, { linkTo, open }) {
    const { collection, signal } = view;
    Object.assign(this, { view, collection, linkTo, open, nextListing: latest(signal) });
    addEventListener("scroll", () => this.layOut(), { signal, passive: true });
    addEventListener("resize", () => this.layOut(), { signal });
    signal.addEventListener("abort", () => this.#keep(0, 0));
  }

  /** List the pictures that the view's state asks for, unless those are listed already. */
  async show() {
    const { options, contains } = this.view.state;
    const wanted = JSON.stringify([
      edition(this.collection),
      options.prefix,
      inUse(options.where),
      contains,
    ]);
    if (this.#name.value !== contains) this.#name.value = contains;
    this.#filter.hidden = !this.collection.fields.length;
    if (wanted !== this.#listed) {
      this.#listed = wanted;
      this.#wanted = { options, contains };
      await this.reload();
    }
    this.layOut();
  }

  reload() {
    this.#listing = this.nextListing();
    this.#pages = new Map();
    return this.#load(0);
  }

  async #load(page) {
    const [signal, { options, contains }] = [this.#listing, this.#wanted];
    this.#loading = true;
    try {
      const body = { ...scope(options), contains, offset: page * PAGE, limit: PAGE };
      const { keys, total } = await post(this.collection, "/keys", body, signal);
      const narrowed = Boolean(contains || options.prefix || inUse(options.where).length);
      if (!this.#pages.size) this.#keep(0, 0);
      this.#pages.set(page, keys);
      if (this.#pages.size > PAGES_KEPT) this.#pages.delete(this.#pages.keys().next().value);
      this.#total = total;
      this.#loading = false;
      fill(
        this.#title,
        narrowed && `${number(total)} of `,
        count(narrowed ? this.collection.images : total, "picture"),
      );
      fill(this.#message, !total && this.#empty(narrowed));
    } catch (error) {
      if (signal.aborted) return;
      this.#total = 0;
      fill(
        this.#message,
        failure("The pictures could not be listed", error, () => this.reload()),
      );
    }
    this.layOut();
  }

  #empty(narrowed) {
    if (narrowed)
      return notice(
        "No picture is like that",
        "Try a shorter piece of the name, or looser filters.",
      );
    const link = h(
      "a.button.primary",
      { href: address("collections", { collection: this.collection.name }) },
      "See its indexing",
    );
    return notice("No pictures yet", "They appear here as the collection is indexed.", link);
  }

  /** Remove the tiles outside a range. */
  #keep(start, end) {
    for (const [index, { element, leaving }] of this.#tiles) {
      if (index >= start && index < end) continue;
      leaving.abort();
      element.remove();
      this.#tiles.delete(index);
    }
  }

  layOut() {
    if (!this.element.offsetParent) return;
    const columns = columnsOf(this.#grid);
    const pitch = Number.parseFloat(getComputedStyle(this.#grid).gridAutoRows);
    const full = Math.ceil(this.#total / columns) * pitch;
    const height = Math.min(full, TALLEST);
    this.#resize(height);
    const scrolled = Math.max(0, -this.#track.getBoundingClientRect().top);
    const top =
      full > height
        ? scrolled + (full - height) * Math.min(1, scrolled / (height - innerHeight))
        : scrolled;
    const firstRow = Math.max(0, Math.floor(top / pitch) - SPARE_ROWS);
    const start = firstRow * columns;
    const end = Math.min(
      this.#total,
      (Math.ceil((top + innerHeight) / pitch) + SPARE_ROWS) * columns,
    );
    setVars(this.#grid, { top: `${firstRow * pitch - top + scrolled}px` });
    this.#keep(start, end);

    let previous = null;
    for (let index = start; index < end; index++) {
      if (!this.#tiles.has(index)) this.#place(index, previous);
      previous = this.#tiles.get(index).element;
    }
    // What is on screen asks for its picture before the spare rows above it do.
    const visible = Math.floor(top / pitch) * columns;
    for (let index = visible; index < end; index++) this.#furnish(index);
    for (let index = Math.min(visible, end) - 1; index >= start; index--) this.#furnish(index);
  }

  /** With other columns or rows, the same pictures stay on screen. */
  #resize(height) {
    const before = this.#track.getBoundingClientRect();
    setVars(this.#track, { height: `${height}px` });
    if (before.top < 0 && Math.abs(height - before.height) > 1 && before.height) {
      scrollBy(0, this.#track.getBoundingClientRect().top - (before.top * height) / before.height);
    }
  }

  #place(index, previous) {
    const element = h("li", {}, h("span.mount"));
    this.#tiles.set(index, { element, leaving: new AbortController(), key: null });
    if (previous) previous.after(element);
    else this.#grid.prepend(element);
  }

  /** One page loads at a time, so dragging the scroll bar asks only for where it is by then. */
  #furnish(index) {
    const [tile, page] = [this.#tiles.get(index), Math.floor(index / PAGE)];
    if (tile.key) return;
    if (!this.#pages.has(page) && !this.#loading) this.#load(page);
    tile.key = this.#pages.get(page)?.[index % PAGE];
    if (!tile.key) return;
    const mount = tile.element.firstChild;
    const caption = h("span.caption", {}, pathLabel(tile.key));
    const link = liveLink("a.tile", () => this.linkTo(tile.key), {}, mount, caption);
    link.addEventListener("click", (event) => {
      if (!this.open || event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      this.open({ key: tile.key });
    });
    fill(tile.element, link);
    showThumbnail(mount, this.collection, { key: tile.key }, tile.leaving.signal);
  }
}
