// Teaching a material: every change of its marks renews the mask, the hits and the review, in turn.

import { segments } from "../controls.js";
import { fill, h, latest } from "../dom.js";
import { Browser } from "../gallery/browse.js";
import { methodsOf, readChoices, readPage, withChoices } from "../gallery/choices.js";
import { Results } from "../gallery/results.js";
import { CollectionView } from "../gallery/view.js";
import { holding } from "../lanes.js";
import { notice, toast } from "../notices.js";
import { intake } from "../pictures/intake.js";
import { isKept, keepUpload, LOST_UPLOAD } from "../pictures/picture.js";
import { amend, go, record } from "../route.js";
import { Board } from "./board.js";
import { draftOf } from "./draft.js";
import { Marks } from "./marks.js";
import { maskOverlay } from "./masks.js";
import { Material, savedMarks } from "./requests.js";
import { Review } from "./review.js";
import { Saved } from "./saved.js";

const LISTS = [
  ["most", "With most of it"],
  ["all", "All pictures"],
];

export const cannotLearn = () =>
  notice(
    "This collection cannot learn a material",
    "It was indexed only by methods that see a picture as a whole.",
  );

export class TeachView extends CollectionView {
  #lists = segments("List", LISTS, (list) => this.change({ list }));
  #material = null;

  constructor(collection, context) {
    super("teach", collection, context, { teaching: true });
    const { signal } = context;
    const draft = draftOf(collection);
    Object.assign(this, { draft, nextOpening: latest(signal) });
    const editing = (edit) => (argument) => {
      edit(argument);
      this.#edited();
    };
    const actions = {
      add: editing((mark) => draft.set({ marks: [...draft.marks, mark] })),
      remove: editing((mark) => draft.set({ marks: draft.marks.filter((each) => each !== mark) })),
      undo: editing(() => draft.undo()),
      redo: editing(() => draft.redo()),
      visit: (spot) => this.#visit(spot),
      doubt: (marks) => this.marks.doubt(marks),
      pick: intake((file) => this.#visit({ upload: keepUpload(file) }), signal),
    };
    this.board = new Board(collection, actions, signal);
    this.marks = new Marks(collection, actions, signal);
    this.review = new Review(collection, actions, signal);
    this.saved = new Saved(collection, draft, {
      manages: this.manages,
      open: (name) => this.#openMaterial(name),
      changed: () => this.#edited(),
      measure: () => this.#measure(),
      signal,
    });
    const resetOptions = () => this.resetOptions();
    this.results = new Results({ open: actions.visit, resetOptions, signal });
    const linkTo = (key) => this.linkTo({ key, page: 0, box: null, upload: null });
    this.browser = new Browser(this, { linkTo, open: actions.visit });
    this.sidebar.ariaLabel = "Your material";
    fill(this.sidebar, this.saved.element, this.board.element, this.marks.element);
    const choices = h("div.choices", {}, this.#lists.element, this.options.element);
    this.pane.append(this.review.element, choices, this.results.element, this.browser.element);
    if (!methodsOf(collection, true).length) this.element = cannotLearn();
  }

  toParams({ key, page, box, upload, contains, list, options }) {
    const fields = {
      collection: this.collection.name,
      material: this.draft.name,
      key,
      page,
      upload,
      at: box?.join(),
    };
    return withChoices({ ...fields, contains, list: list === "all" && list }, options);
  }

  async open(params) {
    if (!this.sidebar.isConnected) return;
    const signal = this.nextOpening();
    const [key, upload, name] = ["key", "upload", "material"].map((each) => params.get(each));
    const lost = upload && !isKept(upload);
    if (lost) toast(LOST_UPLOAD);
    const list = params.get("list") === "all" ? "all" : "most";
    const at = params.get("at")?.split(",").map(Number);
    const box = at?.length === 4 && at.every(Number.isFinite) && at[2] > 0 && at[3] > 0 ? at : null;
    this.adopt({
      page: readPage(params),
      box,
      key,
      upload: lost ? null : upload,
      contains: params.get("contains") ?? "",
      list,
      options: readChoices(params),
    });
    this.saved.refresh();
    if (name && name !== this.draft.name) await this.#load(name, signal);
    if (signal.aborted) return;
    if (!key && !this.state.upload) this.#pointAt({ ...this.draft.first, box: null });
    // Whoever comes from a search has given a yes already.
    if (this.draft.marks.length && !this.draft.isComplete && this.draft.marks[0].yes)
      this.board.suggestSide("no");
    amend(this.kind, this.toParams(this.state));
    await this.board.open(this.state, () => this.open(params));
    if (!signal.aborted) await Promise.all([this.run(), this.shaped]);
  }

  update(now) {
    super.update(now);
    this.saved.refresh();
  }

  async #load(name, signal) {
    try {
      this.draft.setSaved(name, await savedMarks(this.collection, name, signal));
    } catch (error) {
      if (!signal.aborted) toast(error.message);
    }
  }

  async #openMaterial(name) {
    const signal = this.nextOpening();
    if (name) await this.#load(name, signal);
    else this.draft.set({ name, marks: [] });
    if (signal.aborted) return;
    if (name && this.draft.marks.length) await this.#visit({ ...this.draft.first, box: null });
    this.#edited();
  }

  #pointAt({ key, page, box, upload }) {
    this.state = { ...this.state, key, page, box: box?.map(Math.round), upload };
  }

  /** Show another picture to mark. The lists stay as they are, to go on from. */
  async #visit(spot) {
    this.#pointAt(spot);
    record(this.kind, this.toParams(this.state), true);
    if (this.sidebar.offsetLeft === this.pane.offsetLeft) scrollTo(0, 0);
    await this.board.open(spot, () => this.#visit(spot));
    await holding(this.board.show(this.draft, this.#material));
  }

  #measure() {
    const material = !this.draft.isUnsaved && this.draft.name;
    go("measure", withChoices({ collection: this.collection.name, material }, this.state.options));
  }

  #edited() {
    amend(this.kind, this.toParams(this.state));
    this.run();
  }

  isIdle() {
    return !this.#material && scrollY === 0;
  }

  async run() {
    if (!this.sidebar.isConnected) return;
    const { collection, draft, state } = this;
    const material = draft.isComplete ? new Material(collection, draft.marks, state.options) : null;
    const ranking = Boolean(material) && state.list === "most";
    this.#material = material;
    const masked = holding(this.board.show(draft, material));
    this.saved.show();
    this.marks.show(draft);
    this.#lists.show(state.list);
    this.#lists.element.hidden = !material;
    if (!ranking || this.results.element.hidden) this.results.clear();
    this.results.element.hidden = !ranking;
    this.browser.element.hidden = ranking;
    const listed = ranking
      ? this.results.show(this.#ranked(material), masked)
      : this.browser.show();
    this.review.show(draft, material, Promise.all([masked, listed]));
    await listed;
  }

  #ranked(material) {
    return {
      collection: this.collection,
      heading: () => "Pick one to check its mask",
      hits: (k, signal) => material.hits(k, signal),
      overlay: async (hit, signal) => maskOverlay(await material.mask(hit, signal)),
    };
  }
}
