// The side of the page where a query is made: its picture, boxes and shares.

import { button, iconButton } from "../controls.js";
import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { failure } from "../notices.js";
import { pathLabel } from "./caption.js";
import { boxed } from "./query.js";
import { Shares } from "./shares.js";
import { Stage } from "./stage.js";

const kbd = (name) => h("kbd", {}, name);

export class QueryPanel {
  element = h("div.query");
  #editor = null;

  /** `pick` opens the file chooser, `clear` drops the query, and `change` is as for a Stage. */
  constructor(actions) {
    this.actions = actions;
  }

  #replace(...children) {
    this.#editor = null;
    fill(this.element, children);
  }

  showEmpty() {
    const zone = h(
      "button.dropzone",
      { type: "button", onclick: this.actions.pick },
      icon("picture"),
      h("strong", {}, "Choose a picture"),
      h("small.fine-only", {}, "or drop or paste one here"),
    );
    this.#replace(
      h("h1", {}, "Point at a texture.", h("br"), h("em", {}, "See where it turns up.")),
      zone,
      h("p.hint", {}, "Or start from any picture in the collection."),
    );
  }

  showLoading() {
    this.#replace(h("div.dropzone.loading", { role: "status" }, "Opening the picture…"));
  }

  showFailure(error) {
    const another = button("Choose another picture", this.actions.pick);
    this.#replace(failure("That picture could not be opened", error, null, another));
  }

  showPicture(picture) {
    const { change, pick, clear } = this.actions;
    const [stage, shares] = [new Stage(picture, change), new Shares(picture, change)];
    const add = button("Add a box", () => stage.add(), { kind: "quiet", symbol: "box" });
    const hint = h("p.hint");
    const keys = [kbd("←↑↓→"), " move ", kbd("Shift"), " resizes ", kbd("Delete"), " removes"];
    const tools = [
      iconButton("picture", "Choose another picture", pick),
      iconButton("close", "Clear the search", clear),
    ];
    this.#replace(
      h("div.query-head", {}, pathLabel(picture.name), tools),
      stage.element,
      h("div.query-foot", {}, hint, h("p.hint.keys", { id: "box-keys" }, keys), add),
      shares.element,
    );
    this.#editor = { stage, shares, hint, add };
    // Whatever led here has left the page, and the next step is a box.
    if (!document.activeElement?.offsetParent) add.focus({ preventScroll: true });
  }

  /** `several` is whether the method takes more than one box, and shares. */
  showParts(parts, several) {
    const { stage, shares, hint, add } = this.#editor;
    const focused = this.element.contains(document.activeElement);
    stage.show(parts, several);
    shares.show(parts, several);
    const next = several ? "Drag again for another texture." : "Drag again to replace the box.";
    fill(hint, boxed(parts).length ? next : "Drag a box around a texture.");
    // A removed box or row takes the focus with it.
    if (focused && !this.element.contains(document.activeElement))
      add.focus({ preventScroll: true });
  }
}
