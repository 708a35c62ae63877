// What the views of one collection share: their options, the address, and news of the index.

import { button } from "../controls.js";
import { debounced, fill, h, setVars } from "../dom.js";
import { edition, typicalShape } from "../pictures/thumbnails.js";
import { address, amend, place, record } from "../route.js";
import { count } from "../words.js";
import { DEFAULTS } from "./choices.js";
import { Options } from "./options.js";

const SETTLE_MILLISECONDS = 180;

/**
 * A subclass keeps all that the address holds in `state`, with the options as `state.options`.
 * It gives `toParams(state)`, `run()` to answer the state, and perhaps `preview()` of a change.
 */
export class CollectionView {
  state = { options: DEFAULTS };
  #words = h("span");
  #banner = h("p.banner", { hidden: true });
  #listed;
  #adjusting = null;
  #runSoon = debounced(() => this.#step(document.activeElement), SETTLE_MILLISECONDS);

  /** `teaching` is whether the view works with materials, and `grouping` whether it groups hits. */
  constructor(kind, collection, { signal, access }, { teaching, grouping }) {
    Object.assign(this, { kind, collection, signal, manages: access.access === "manage" });
    const change = (options, pace) => this.change({ options }, pace);
    this.options = new Options(collection, change, { teaching, grouping });
    this.sidebar = h("aside.sidebar");
    this.pane = h("div.pane", {}, this.#banner);
    this.element = h(`div.split.${kind}`, {}, this.sidebar, this.pane);
    const link = h(
      "a",
      { href: address("collections", { collection: collection.name }) },
      "Follow the job",
    );
    fill(
      this.#banner,
      this.#words,
      link,
      button("Refresh", () => this.#refresh()),
    );
    this.#listed = { ...collection };
    this.#tell();
    this.#shape();
  }

  /** The address of this view with some of its state changed. */
  linkTo(changed) {
    return address(this.kind, this.toParams({ ...this.state, ...changed }));
  }

  /** `pace` is "draft" during a drag, "soon" while typing or sliding, and "now" otherwise. */
  change(changed, pace = "now") {
    this.state = { ...this.state, ...changed };
    this.preview?.();
    if (pace === "now") this.#step(null);
    if (pace === "soon") this.#runSoon();
  }

  resetOptions() {
    this.change({ options: DEFAULTS });
    this.offer();
  }

  /** Take the state that an address has. */
  adopt(state) {
    this.state = state;
    this.#adjusting = null;
    this.offer();
  }

  /** Draw the controls anew, with what the collection has now. */
  offer() {
    this.options.show(this.state.options);
  }

  /** Small changes that one `control` makes in a row are a single step for Back. */
  #step(control) {
    if (this.signal.aborted) return;
    const write = control && control === this.#adjusting ? amend : record;
    this.#adjusting = control;
    write(this.kind, this.toParams(this.state));
    place().shown = 0;
    this.run();
  }

  /** Pictures do not shift under the user while more arrive: they are listed again on request. */
  update(now) {
    const offered = ({ fields, indexed_methods }) => JSON.stringify([fields, indexed_methods]);
    const before = offered(this.collection);
    Object.assign(this.collection, now);
    if (offered(now) !== before) this.offer();
    if (this.#stale && (!this.#listed.images || this.isIdle?.())) this.#refresh();
    this.#tell();
  }

  get #stale() {
    return edition(this.#listed) !== edition(this.collection);
  }

  #tell() {
    const { job, images, version } = this.collection;
    const progress = job ? "Still indexing" : "The index has changed";
    fill(this.#words, `${progress}: ${count(images, "picture")} can be searched.`);
    this.#banner.hidden =
      !job && version === this.#listed.version && images === this.#listed.images;
  }

  #refresh() {
    if (!this.#listed.images) this.#shape();
    this.#listed = { ...this.collection };
    this.#tell();
    this.run();
  }

  #shape() {
    const shaped = (shape) => {
      setVars(this.element, { shape });
      this.browser?.layOut();
    };
    // The usual shape will do if this fails, and the grid reports its own faults.
    this.shaped = typicalShape(this.collection, this.signal).then(shaped, () => {});
  }
}
