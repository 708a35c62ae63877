// Opening, saving and deleting materials.

import { ask, button, field, select } from "../controls.js";
import { fill, h } from "../dom.js";
import { toast } from "../notices.js";
import { discard, save, savedNames } from "./requests.js";

export class Saved {
  element = h("div.saved");
  #names = [];

  /** `open(name)` loads one, or begins anew; `changed` is told when the draft was saved or deleted. */
  constructor(collection, draft, { manages, open, changed, measure, signal }) {
    Object.assign(this, { collection, draft, manages, open, changed, measure, signal });
  }

  /** Others may save and delete too. A failure shows with the next request that the user makes. */
  async refresh() {
    const names = await savedNames(this.collection, this.signal).catch(() => this.#names);
    if (JSON.stringify(names) === JSON.stringify(this.#names)) return;
    this.#names = names;
    this.show();
  }

  show() {
    const { name, isUnsaved, isComplete } = this.draft;
    // No name has a slash.
    const unsaved = isUnsaved ? [["/", `${name || "New material"}, not saved`]] : [];
    const fresh = ["", isUnsaved || name ? "Begin a new material" : "New material"];
    const choices = [...unsaved, fresh, ...this.#names.map((each) => [each, each])];
    const onchange = ({ target }) => this.open(target.value);
    const isKnown = this.#names.includes(name);
    const hadFocus = this.element.querySelector("select:focus");
    fill(
      this.element,
      select(choices, isUnsaved ? "/" : name, { "aria-label": "Material", onchange }),
      this.manages && isKnown && button("Delete…", () => this.#askToDelete(), { kind: "quiet" }),
      this.manages && isComplete && button("Save…", () => this.#askToSave()),
      isComplete && button("Measure it", this.measure, { kind: "primary" }),
    );
    if (hadFocus) this.element.firstChild.focus();
  }

  #askToSave() {
    const { collection, draft, signal } = this;
    const warning = h("p", { role: "status" });
    const oninput = () => {
      const name = input.value.trim();
      const replaces = name !== draft.name && this.#names.includes(name);
      fill(warning, replaces && `This replaces the saved material “${name}”.`);
    };
    const input = h("input", {
      required: true,
      maxlength: 100,
      value: draft.name,
      placeholder: "carbide",
      oninput,
    });
    const submit = async () => {
      const [name, { marks }] = [input.value.trim(), draft];
      await save(collection, name, marks);
      draft.setSaved(name, marks);
      await this.refresh();
      this.changed();
      toast(`saved “${name}”`);
    };
    ask(
      { title: "Save this material", action: "Save", submit, signal },
      field("Name", input),
      warning,
    );
  }

  #askToDelete() {
    const { collection, draft, signal } = this;
    const submit = async () => {
      await discard(collection, draft.name);
      draft.setDeleted();
      await this.refresh();
      this.changed();
    };
    const text = h("p", {}, "It goes for everyone who uses this collection. The pictures stay.");
    ask(
      { title: `Delete “${draft.name}”?`, action: "Delete", kind: "danger", submit, signal },
      text,
    );
  }
}
