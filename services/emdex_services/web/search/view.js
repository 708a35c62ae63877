// Searching one collection: holds the query, and keeps the address, query panel and results in step.

import { button } from "../controls.js";
import { fill, h, latest } from "../dom.js";
import { Browser } from "../gallery/browse.js";
import { methodOf } from "../gallery/choices.js";
import { Results } from "../gallery/results.js";
import { CollectionView } from "../gallery/view.js";
import { notice, toast } from "../notices.js";
import { intake } from "../pictures/intake.js";
import { isKept, keepUpload, LOST_UPLOAD, openPicture } from "../pictures/picture.js";
import { amend } from "../route.js";
import { beginWith, teachLink } from "../teach/start.js";
import { matches } from "./matches.js";
import { fromParams, toParams, WHOLE } from "./query.js";
import { QueryPanel } from "./query-panel.js";
import { Search } from "./requests.js";

export class SearchView extends CollectionView {
  #picture = null;

  constructor(collection, context) {
    super("search", collection, context, { grouping: true });
    const { signal } = context;
    this.nextPicture = latest(signal);
    const start = (picture) => location.assign(this.#linkFrom(picture));
    this.panel = new QueryPanel({
      pick: intake((file) => start({ upload: keepUpload(file) }), signal),
      turn: (page) => start({ key: this.state.key, page }),
      clear: () => start({}),
      change: (parts, pace) => this.change({ parts }, pace),
      teach: () => {
        beginWith(collection, this.state);
        const box = this.#picture.tiled ? this.state.parts[0].box : null;
        location.assign(teachLink(collection, { ...this.state, box }));
      },
    });
    this.results = new Results({
      searchLink: (hit) => this.#linkFrom(hit),
      actions: (hit) => this.#teachOn(hit),
      resetOptions: () => this.resetOptions(),
      signal,
    });
    this.browser = new Browser(this, { linkTo: (key) => this.#linkFrom({ key }) });
    this.sidebar.ariaLabel = "Your search";
    fill(this.sidebar, this.panel.element, this.options.element);
    this.pane.append(this.results.element, this.browser.element);
  }

  toParams(query) {
    return toParams(this.collection, query);
  }

  #linkFrom({ key, page, upload, box = null }) {
    return this.linkTo({ key, page, upload, contains: "", parts: [{ ...WHOLE[0], box }] });
  }

  #teachOn({ key, page, box }) {
    const { collection, state } = this;
    if (!state.parts[0].box || !methodOf(collection, state.options).clusters) return null;
    const href = teachLink(collection, { key, page, box, options: state.options });
    return h(
      "a.button",
      { href, onclick: () => beginWith(collection, state) },
      "Mark yes and no on it",
    );
  }

  async open(params) {
    const signal = this.nextPicture();
    const query = fromParams(params);
    if (query.upload && !isKept(query.upload)) {
      toast(LOST_UPLOAD);
      Object.assign(query, { upload: null, parts: WHOLE });
    }
    this.adopt(query);
    amend(this.kind, this.toParams(query));
    this.#picture = null;
    this.results.clear();
    const asking = Boolean(query.key || query.upload);
    this.#showPane(asking);
    if (asking) await this.#openPicture(signal);
    else this.panel.showEmpty();
    if (!signal.aborted) await Promise.all([this.run(), this.shaped]);
  }

  async #openPicture(signal) {
    this.panel.showLoading();
    try {
      const picture = await openPicture(this.collection, this.state, signal);
      if (signal.aborted) return;
      this.#picture = picture;
      this.panel.showPicture(picture, signal);
      this.preview();
    } catch (error) {
      if (signal.aborted) return;
      this.panel.showFailure(error, () => this.open(this.toParams(this.state)));
      this.#showPane(false);
    }
  }

  #showPane(asking) {
    this.results.element.hidden = !asking;
    this.browser.element.hidden = asking;
  }

  preview() {
    const { parts, options } = this.state;
    if (this.#picture) this.panel.showParts(parts, methodOf(this.collection, options).clusters);
  }

  isIdle() {
    return !this.browser.element.hidden && scrollY === 0;
  }

  async run() {
    if (!this.browser.element.hidden) return this.browser.show();
    if (!this.#picture) return;
    if (this.#picture.tiled && !this.state.parts[0].box) {
      const zoom = button("Open it", () => this.panel.enlarge(), { kind: "primary" });
      const text =
        "It is too large to be one texture. Zoom in, and draw a box around what you are after.";
      return this.results.say(notice("Point at a texture in it", text, zoom));
    }
    if (this.sidebar.offsetLeft !== this.pane.offsetLeft) scrollTo(0, 0);
    await this.results.show(matches(new Search(this.collection, this.#picture, this.state)));
  }
}
