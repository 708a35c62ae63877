// The ranked list. It shows as soon as it comes; pictures and lights follow.
//
// A list has a `collection`, a `heading()`, `hits(k, signal)` and the field that it is grouped by,
// `group`. It may have an `overlay(hit, signal)`, a figure to show `beside(signal)` a hit, and be `lasting`.

import { button, iconButton } from "../controls.js";
import { downloadCsv } from "../csv.js";
import { fill, h, latest } from "../dom.js";
import { icon } from "../icons.js";
import { holding } from "../lanes.js";
import { failure, notice, reporting, toast } from "../notices.js";
import { ring } from "../pictures/boxes.js";
import { enlarge } from "../pictures/large.js";
import { lamp } from "../pictures/lights.js";
import { place } from "../route.js";
import { count } from "../words.js";
import { walkWithArrows } from "./arrows.js";
import { HitTile } from "./hit.js";

const PAGE = 24;
const MOST = 10_000;

async function copyLink() {
  // Browsers offer the clipboard only to pages on HTTPS or localhost.
  if (!navigator.clipboard)
    throw new Error("copy the link from the address bar: it holds this search");
  await navigator.clipboard.writeText(location.href);
  toast("link copied");
}

function table(hits) {
  const fields = [...new Set(hits.flatMap(({ metadata }) => Object.keys(metadata)))].sort();
  const columns = [
    ["rank", (_, at) => at + 1],
    ["key", (hit) => hit.key],
    ["distance", (hit) => hit.distance],
    hits.some(({ page }) => page) && ["page", (hit) => hit.page],
    ...(hits.some(({ box }) => box) ? [..."xywh"] : []).map((name, at) => [
      name,
      (hit) => hit.box?.[at],
    ]),
    hits[0].coverage && ["share", (hit) => hit.coverage[0]],
    ...fields.map((name) => [name, (hit) => new Map(Object.entries(hit.metadata)).get(name)]),
  ].filter(Boolean);
  const row = (hit, at) => columns.map(([, read]) => read(hit, at));
  return [columns.map(([name]) => name), ...hits.map(row)];
}

/** The tiles of one list. */
class Grid {
  element = walkWithArrows(h("ol.grid"));
  tiles = [];
  hasMore = true;
  #watcher = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries)
      this.tiles.find(({ element }) => element === target)?.setVisible(isIntersecting);
  });

  constructor(list, makeTile, signal) {
    Object.assign(this, { list, makeTile, signal });
    signal.addEventListener("abort", () => this.#watcher.disconnect());
  }

  /** Always from the first hit: after an offset, a changed index would skip some. */
  async load(k) {
    const hits = await holding(this.list.hits(Math.min(k, MOST), this.signal));
    const differs = ({ hit }, at) => JSON.stringify(hit) !== JSON.stringify(hits[at]);
    const changed = this.tiles.findIndex(differs);
    for (const tile of changed < 0 ? [] : this.tiles.splice(changed)) {
      this.#watcher.unobserve(tile.element);
      tile.setVisible(false);
      tile.element.remove();
    }
    for (const hit of hits.slice(this.tiles.length)) {
      const tile = this.makeTile(hit, this.tiles.length);
      this.tiles.push(tile);
      this.element.append(tile.element);
      this.#watcher.observe(tile.element);
    }
    this.hasMore = hits.length === k && k < MOST;
  }
}

export class Results {
  #grid = null;
  #title = h("h1");
  #body = h("div.results-body");
  #status = h("p.unseen", { role: "status" });
  #lamp = lamp("Light the matches");
  #share = iconButton("link", "Copy link", reporting(copyLink));
  #download = iconButton("download", "Download these hits as CSV", () =>
    downloadCsv("hits", table(this.#grid.tiles.map(({ hit }) => hit))),
  );
  #more = button(
    "Show more",
    reporting(async () => {
      const [grid, shown] = [this.#grid, this.#grid.tiles.length];
      await this.#load(grid, shown + PAGE);
      grid.tiles[shown]?.element.firstChild.focus({ preventScroll: true });
    }),
  );
  element = h(
    "section.results",
    { "aria-label": "Matches" },
    h(
      "header.pane-head",
      {},
      this.#title,
      h("div.tools", {}, this.#lamp, this.#download, this.#share),
    ),
    this.#status,
    this.#body,
  );

  /**
   * A click on a hit calls `open(hit)`, or else shows it large. There `searchLink(hit)` is the
   * address of a search with it, and `actions(hit)` are further buttons.
   */
  constructor({ open, searchLink, actions, resetOptions, signal }) {
    Object.assign(this, { open, searchLink, actions, resetOptions, nextSearch: latest(signal) });
  }

  /** Drop the list and whatever it still asks for, and wait for the next. */
  clear() {
    this.nextSearch();
    this.#lamp.hidden = this.#share.hidden = this.#download.hidden = true;
    fill(this.#title, "Looking…");
    fill(this.#status);
    const blanks = Array.from({ length: PAGE }, () => h("li", {}, h("span.mount")));
    fill(this.#body, h("ul.grid.waiting", {}, blanks));
  }

  /** Show this in place of a list. */
  say(content) {
    this.clear();
    fill(this.#title);
    fill(this.#body, content);
    this.element.ariaBusy = "false";
  }

  /** The list waits until `turn` settles, if something else is more urgent. */
  async show(list, turn) {
    const signal = this.nextSearch();
    const makeTile = (hit, at) =>
      new HitTile(list, hit, {
        rank: at + 1,
        open: () => (this.open ? this.open(hit) : this.#enlarge(grid, at)),
        link: this.searchLink && (() => this.searchLink(hit)),
        signal,
      });
    const grid = new Grid(list, makeTile, signal);
    this.element.ariaBusy = "true";
    fill(this.#status);
    let content;
    try {
      await turn;
      await this.#load(grid, Math.max(PAGE, place().shown));
      content = grid.tiles.length
        ? [grid.element, h("div.actions", {}, this.#more)]
        : this.#none(list);
    } catch (error) {
      content = failure("The search failed", error, () => this.show(list));
    }
    if (signal.aborted) return;
    this.#grid = grid;
    fill(this.#title, list.heading());
    fill(this.#body, content);
    this.#lamp.hidden = !list.overlay;
    this.#share.hidden = !list.lasting;
    this.#download.hidden = !grid.tiles.length;
    this.element.ariaBusy = "false";
  }

  async #load(grid, k) {
    await grid.load(k);
    place().shown = k;
    this.#more.hidden = !grid.hasMore;
    fill(this.#status, count(grid.tiles.length, "result"));
  }

  #none({ collection }) {
    if (!collection.images)
      return notice("Nothing to search yet", "This collection has no pictures in its index.");
    const reset = button("Reset options", this.resetOptions);
    return notice("No picture passes the filters", "Loosen or remove them.", reset);
  }

  async #enlarge(grid, first) {
    const { list, tiles, signal } = grid;
    const item = (at, page = tiles[at].hit.page) => {
      const { hit } = tiles[at];
      const search = [icon("search"), "Search with this picture"];
      const spot = page === hit.page ? hit : { key: hit.key, page };
      const light = async (viewer, during) => {
        for (const { hit: other } of tiles)
          if (other.box && other.key === hit.key && other.page === page)
            viewer.outline([ring(other.box)], other === hit ? "place own" : "place");
        if (!list.overlay || spot !== hit) return;
        const overlay = await list.overlay(hit, during);
        if (!during.aborted) viewer.cover(overlay, hit.box);
      };
      return {
        spot,
        label: `Match ${at + 1}`,
        facts: [["Distance", hit.distance.toPrecision(3)], ...Object.entries(hit.metadata)],
        light,
        actions: [
          this.actions(spot),
          h("a.button.primary", { href: this.searchLink(spot) }, search),
        ],
      };
    };
    const items = {
      item,
      count: () => tiles.length,
      hasMore: () => grid.hasMore,
      more: () => this.#load(grid, tiles.length + PAGE),
    };
    const lit = list.overlay && "Light the matches";
    const last = await enlarge(list.collection, items, {
      first,
      beside: list.beside(signal),
      lit,
      signal,
    });
    if (!signal.aborted) tiles[last]?.element.firstChild.focus();
  }
}
