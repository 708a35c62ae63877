// Measuring a material: every picture's share of it, or the mean for each value of a field.

import { button, field, select } from "../controls.js";
import { downloadCsv } from "../csv.js";
import { fill, h, latest } from "../dom.js";
import { methodsOf, readChoices, withChoices } from "../gallery/choices.js";
import { CollectionView } from "../gallery/view.js";
import { failure, notice } from "../notices.js";
import { enlarge } from "../pictures/large.js";
import { amend, record } from "../route.js";
import { draftOf } from "../teach/draft.js";
import { MaskLayer } from "../teach/masks.js";
import { Material, savedNames } from "../teach/requests.js";
import { teachLink } from "../teach/start.js";
import { cannotLearn } from "../teach/view.js";
import { count, percent } from "../words.js";
import { histogram } from "./histogram.js";
import { table, tabulate, USUAL_ORDER } from "./table.js";

export class MeasureView extends CollectionView {
  #names = [];
  #choices = h("div.form");
  #advice = h("p.hint");
  #body = h("section.measured", { "aria-label": "Shares" });
  #status = h("p.unseen", { role: "status" });

  /** Its state has the name of a saved `material`, or none for the draft, and the table's `order`. */
  constructor(collection, context) {
    super("measure", collection, context, { teaching: true });
    Object.assign(this, { draft: draftOf(collection), nextRun: latest(context.signal) });
    this.sidebar.ariaLabel = "What to measure";
    fill(this.sidebar, this.#choices, this.#advice, this.options.element);
    this.pane.append(this.#status, this.#body);
    if (!methodsOf(collection, true).length) this.element = cannotLearn();
  }

  toParams({ material, order, options }) {
    const fields = { collection: this.collection.name, material };
    return withChoices({ ...fields, order: order !== USUAL_ORDER && order }, options);
  }

  get #offersDraft() {
    return this.draft.isComplete && this.draft.isUnsaved;
  }

  open(params) {
    const [material, order] = [params.get("material"), params.get("order") ?? USUAL_ORDER];
    this.adopt({ material, order, options: readChoices(params) });
    return this.run();
  }

  offer() {
    super.offer();
    const { material, options } = this.state;
    const unsaved = this.#offersDraft
      ? [["", `${this.draft.name || "New material"}, not saved`]]
      : [];
    const names = [...new Set([...this.#names, material].filter(Boolean))];
    const materials = [...unsaved, ...names.map((name) => [name, name])];
    const groups = [["", "Picture"], ...this.collection.fields.map((name) => [name, name])];
    const choose = ({ target }) => this.change({ material: target.value });
    const group = ({ target }) => this.#setOptions({ group_by: target.value });
    fill(
      this.#choices,
      materials.length > 0 &&
        field("Material", select(materials, material ?? "", { onchange: choose })),
      field("A row for each", select(groups, options.group_by, { onchange: group })),
    );
  }

  #setOptions(changed) {
    const options = { ...this.state.options, ...changed };
    this.options.show(options);
    this.change({ options });
  }

  /** Without a choice, it measures what was last taught, or else the first that is saved. */
  async #chooseMaterial(signal) {
    const [names, before] = [await savedNames(this.collection, signal), this.state.material];
    if (!before && !this.#offersDraft) {
      this.state.material = names.find((name) => name === this.draft.name) ?? names[0];
      amend(this.kind, this.toParams(this.state));
    }
    const changed = `${names}` !== `${this.#names}` || this.state.material !== before;
    this.#names = names;
    if (changed) this.offer();
    const source = this.state.material || (this.#offersDraft && this.draft.marks);
    return source ? new Material(this.collection, source, this.state.options) : null;
  }

  /** Others may save and delete materials too. */
  async update(now) {
    super.update(now);
    const names = await savedNames(this.collection, this.signal).catch(() => this.#names);
    if (`${names}` === `${this.#names}`) return;
    this.#names = names;
    this.offer();
    if (this.isIdle()) this.run();
  }

  isIdle() {
    return !this.#body.querySelector("table");
  }

  async run() {
    if (!this.sidebar.isConnected) return;
    const signal = this.nextRun();
    this.#body.ariaBusy = "true";
    fill(this.#status);
    fill(this.#advice);
    try {
      const material = await this.#chooseMaterial(signal);
      if (material) this.#show(material, await material.coverage(signal), signal);
      else fill(this.#body, this.#nothingTaught());
      // The figures stand without it, and Teach says why a review fails.
      material?.review(signal, 0).then(
        ({ advice }) => fill(this.#advice, advice),
        () => {},
      );
    } catch (error) {
      if (signal.aborted) return;
      fill(
        this.#body,
        failure("It could not be measured", error, () => this.run()),
      );
    }
    this.#body.ariaBusy = "false";
  }

  #nothingTaught() {
    const href = teachLink(this.collection, this.state);
    const text = "Show it what a material looks like, and it gives every picture's share of that.";
    return notice("No material to measure yet", text, h("a.button.primary", { href }, "Teach one"));
  }

  #show(material, coverage, signal) {
    const { order, options } = this.state;
    const [shares, name] = [Object.values(coverage.shares), this.state.material || this.draft.name];
    if (!shares.length) {
      const reset = button("Reset options", () => this.resetOptions());
      return fill(
        this.#body,
        notice("No picture passes the filters", "Loosen or remove them.", reset),
      );
    }
    const sheet = tabulate(coverage, options.group_by, order);
    const sort = (wanted) => {
      this.state = { ...this.state, order: wanted };
      record(this.kind, this.toParams(this.state), true);
      this.#show(material, coverage, signal);
      this.#body.querySelector("[aria-sort] button").focus({ preventScroll: true });
    };
    const open = (at) =>
      options.group_by
        ? this.#openGroup(sheet.rows[at])
        : this.#enlarge(material, sheet.rows, at, signal);
    const mean = shares.reduce((sum, share) => sum + share) / shares.length;
    const summary = `${percent(mean, 1)} on average, in ${count(shares.length, "picture")}`;
    const download = () => downloadCsv(name || "shares", sheet.csv());
    fill(this.#status, summary);
    fill(
      this.#body,
      h(
        "header.pane-head",
        {},
        h("h1", {}, summary),
        button("Download CSV", download, { symbol: "download" }),
      ),
      histogram(
        sheet.rows.map(({ share }) => share),
        options.group_by ? "group" : "picture",
      ),
      table(sheet, order, { sort, open }),
    );
  }

  /** A group has no mask of its own, so its row leads to its pictures. */
  #openGroup({ name: value }) {
    const { group_by: name, where } = this.state.options;
    const others = where.filter((filter) => filter.field !== name);
    this.#setOptions({ group_by: "", where: [...others, { field: name, test: "is", value }] });
    this.offer();
    this.options.reveal();
  }

  #enlarge(material, rows, first, signal) {
    const item = (at, page = 0) => {
      const { name: key, share } = rows[at];
      const href = teachLink(this.collection, { ...this.state, key, page });
      return {
        spot: { key, page },
        label: percent(share, 1),
        facts: [],
        light: (viewer, during, failed) =>
          new MaskLayer(viewer, { told() {}, failed }, during).show(material),
        actions: h("a.button.primary", { href }, "Correct its mask"),
      };
    };
    const items = { item, count: () => rows.length, hasMore: () => false };
    enlarge(this.collection, items, { first, lit: "Mask", signal });
  }
}
