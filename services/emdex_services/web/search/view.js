// Searching one collection: holds the query, and keeps the address, query panel and results in step.

import { inCollection, poll } from "../api.js";
import { button } from "../controls.js";
import { debounced, fill, h, latest, setVars } from "../dom.js";
import { toast } from "../notices.js";
import { address, amend, go } from "../route.js";
import { typicalShape } from "../thumbnails.js";
import { count, sentence } from "../words.js";
import { QueryPanel } from "./query-panel.js";
import { Browser } from "./browse.js";
import { intake } from "./intake.js";
import { Options } from "./options.js";
import { isKept, keepUpload, openPicture } from "./picture.js";
import { DEFAULTS, fromParams, toParams, WHOLE } from "./query.js";
import { methodOf, Search } from "./requests.js";
import { Results } from "./results.js";

const SETTLE_MILLISECONDS = 180;

export class SearchView {
  #query;
  #picture = null;
  #browsedTo = 0;
  #banner = h("p.banner", { hidden: true });
  #searchSoon = debounced(() => this.#search(), SETTLE_MILLISECONDS);

  constructor(collection, signal) {
    Object.assign(this, { collection, signal, nextPicture: latest(signal) });
    const fresh = (source) =>
      toParams(collection, { ...source, parts: WHOLE, options: this.#query.options });
    const linkTo = (key) => address("search", fresh({ key }));
    this.panel = new QueryPanel({
      pick: intake((file) => go("search", fresh({ upload: keepUpload(file) })), signal),
      clear: () => go("search", fresh({})),
      change: (parts, pace) => this.#change({ parts }, pace),
    });
    this.options = new Options(collection, (options, pace) => this.#change({ options }, pace));
    const resetOptions = () => {
      this.options.show(DEFAULTS);
      this.#change({ options: DEFAULTS }, "now");
    };
    this.results = new Results({ linkTo, resetOptions, signal });
    this.browser = new Browser({ collection, linkTo, signal });
    this.element = h(
      "div.split",
      {},
      h("aside.sidebar", { "aria-label": "Your search" }, this.panel.element, this.options.element),
      h("div.pane", {}, this.#banner, this.results.element, this.browser.element),
    );
    if (collection.job) this.#followIndexing();
    const shaped = (shape) => {
      setVars(this.element, { shape });
      this.browser.layOut();
    };
    // The usual shape will do if this fails, and the grid reports its own faults.
    typicalShape(collection, signal).then(shaped, () => {});
  }

  async open(params) {
    const signal = this.nextPicture();
    const query = fromParams(params);
    if (query.upload && !isKept(query.upload)) {
      toast("an uploaded picture lasts only while the page is open: choose it again");
      Object.assign(query, { upload: null, parts: WHOLE });
    }
    this.#query = query;
    this.#picture = null;
    this.options.show(query.options);
    this.results.clear();
    const asking = Boolean(query.key || query.upload);
    this.#showPane(asking);
    if (!asking) return this.panel.showEmpty();
    this.panel.showLoading();
    try {
      const picture = await openPicture(this.collection, query, signal);
      if (signal.aborted) return;
      this.#picture = picture;
      this.panel.showPicture(picture);
      this.#change({}, "now");
    } catch (error) {
      if (signal.aborted) return;
      this.panel.showFailure(error);
      this.#showPane(false);
    }
  }

  /** Browsing comes back where it was left. */
  #showPane(matches) {
    if (!this.browser.element.hidden) this.#browsedTo = scrollY;
    this.results.element.hidden = !matches;
    this.browser.element.hidden = matches;
    this.browser.layOut();
    scrollTo(0, matches ? 0 : this.#browsedTo);
  }

  #change(changed, pace) {
    const query = Object.assign(this.#query, changed);
    if (this.#picture) {
      const { clusters } = methodOf(this.collection, query.options);
      this.panel.showParts(clusters ? query.parts : query.parts.slice(-1), clusters);
    }
    if (pace === "now") this.#search();
    if (pace === "soon") this.#searchSoon();
  }

  #search() {
    if (this.signal.aborted) return;
    amend("search", toParams(this.collection, this.#query));
    if (!this.#picture) return;
    this.results.show(new Search(this.collection, this.#picture, this.#query));
    if (this.element.firstChild.offsetLeft !== this.element.lastChild.offsetLeft) scrollTo(0, 0);
  }

  /** Pictures do not shift under the user while more arrive: they are listed again on request. */
  #followIndexing() {
    const { collection, signal } = this;
    let newest = collection;
    const refresh = () => {
      Object.assign(collection, newest);
      this.browser.reload();
      if (this.#picture) this.#search();
    };
    const words = h("span");
    const link = h(
      "a",
      { href: address("collections", { collection: collection.name }) },
      "Follow the job",
    );
    fill(this.#banner, words, link, button("Refresh", refresh));
    const show = (now) => {
      newest = now;
      if (now.images && !collection.images) refresh();
      const progress = now.job ? "Still indexing" : "Indexing has ended";
      fill(words, `${progress}: ${count(now.images, "picture")} can be searched.`);
      this.#banner.hidden = !now.job && now.version === collection.version;
      return !now.job;
    };
    const failed = (error) => fill(words, sentence(error.message));
    poll(inCollection(collection.name), { milliseconds: 2000, signal, show, failed });
  }
}
