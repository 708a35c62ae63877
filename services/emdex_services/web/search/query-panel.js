// The side of the page where a query is made: its picture, boxes and shares.

import { button, iconButton } from "../controls.js";
import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { failure } from "../notices.js";
import { pathLabel } from "../pictures/caption.js";
import { pager } from "../pictures/pager.js";
import { frame } from "../pictures/thumbnails.js";
import { drawEnlarged } from "./enlarged.js";
import { boxed } from "./query.js";
import { Shares } from "./shares.js";
import { Stage } from "./stage.js";

const kbd = (name) => h("kbd", {}, name);

export class QueryPanel {
  element = h("div.query");
  #editor = null;

  /**
   * `pick` opens the file chooser, `clear` drops the query, `teach` goes on to a material, and
   * `change` is as for a Stage.
   */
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

  showFailure(error, retry) {
    const another = button("Choose another picture", this.actions.pick);
    this.#replace(failure("That picture could not be opened", error, retry, another));
  }

  showPicture(picture, signal) {
    const { change, pick, clear, teach, turn } = this.actions;
    // A finger on the picture means to scroll, and a slide is too small here to draw on.
    const draws = ({ pointerType }) => pointerType !== "touch" && !picture.tiled;
    const stage = new Stage(picture, frame(picture, picture.name), change, draws);
    const shares = new Shares(picture, change);
    const enlarge = async () => {
      const { parts, several } = this.#editor;
      const drawn = await drawEnlarged(picture, parts, several, signal);
      if (drawn !== parts && !signal.aborted) change(drawn, "now");
    };
    let drawing = true;
    stage.element.addEventListener("pointerdown", (press) => {
      drawing = draws(press);
    });
    stage.element.addEventListener("click", () => drawing || enlarge());
    stage.element.classList.toggle("tiled", Boolean(picture.tiled));
    const add = button("Add a box", () => stage.add(), { kind: "quiet", symbol: "box" });
    const taught = button("Teach it as a material", teach, { kind: "quiet", symbol: "brush" });
    const hint = h("p.hint.fine-only");
    const keys = [kbd("←↑↓→"), " move ", kbd("Shift"), " resizes ", kbd("Delete"), " removes"];
    const tools = [
      iconButton("enlarge", "Enlarge the picture", enlarge),
      iconButton("picture", "Choose another picture", pick),
      iconButton("close", "Clear the search", clear),
    ];
    this.#replace(
      h("div.query-head", {}, pathLabel(picture.name), tools),
      stage.element,
      pager(picture, turn),
      h(
        "div.query-foot",
        {},
        hint,
        h("p.hint.coarse-only", {}, "Tap the picture to draw a box."),
        h("p.hint.keys", { id: "box-keys" }, keys),
        add,
      ),
      shares.element,
      taught,
    );
    this.#editor = { stage, shares, hint, add, taught, enlarge, picture };
    add.hidden = Boolean(picture.tiled);
    // Whatever led here has left the page, and the next step is a box.
    if (!document.activeElement?.offsetParent) add.focus({ preventScroll: true });
  }

  enlarge() {
    this.#editor.enlarge();
  }

  /** `several` is whether the method takes more than one box, and shares. */
  showParts(parts, several) {
    const { stage, shares, hint, add, taught, picture } = Object.assign(this.#editor, {
      parts,
      several,
    });
    taught.hidden = !several || !boxed(parts).length;
    const focused = this.element.contains(document.activeElement);
    stage.show(parts, several);
    shares.show(parts, several);
    const next = several ? "Drag again for another texture." : "Drag again to replace the box.";
    const drag = boxed(parts).length ? next : "Drag a box around a texture.";
    fill(hint, picture.tiled ? "Click the picture to zoom in and draw." : drag);
    // A removed box or row takes the focus with it.
    if (focused && !this.element.contains(document.activeElement))
      add.focus({ preventScroll: true });
  }
}
