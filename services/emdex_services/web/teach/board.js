// The picture being marked: its viewer, its mask and share, and the tools to mark it with.

import { button, iconButton, segments, slider } from "../controls.js";
import { fill, h, latest, setVars } from "../dom.js";
import { failure, notice } from "../notices.js";
import { pathLabel } from "../pictures/caption.js";
import { lamp } from "../pictures/lights.js";
import { pager } from "../pictures/pager.js";
import { openPicture } from "../pictures/picture.js";
import { Viewer } from "../pictures/viewer.js";
import { sentence } from "../words.js";
import { Marker } from "./marker.js";
import { MaskLayer } from "./masks.js";

const SIDES = [
  ["yes", "Yes"],
  ["no", "No"],
  ["move", "Move", "move"],
];
const SHAPES = [
  ["box", "Box", "box"],
  ["brush", "Brush", "brush"],
];
const KEYS = { y: { side: "yes" }, n: { side: "no" }, m: { side: "move" } };
const RADII = { min: 4, max: 40 };

export class Board {
  // A finger that means to scroll must not leave a mark, so it picks a side first.
  #tool = {
    side: matchMedia("(pointer: coarse)").matches ? "move" : "yes",
    shape: "box",
    radius: 14,
  };
  #open = null;
  #name = h("span.path");
  #share = h("output.found");
  #fault = h("p.fault", { role: "alert" });
  #holder = h("div.holder");
  #sides = segments("Mark", SIDES, (side) => this.choose({ side }));
  #shapes = segments("Shape", SHAPES, (shape) => this.choose({ shape }));
  #radius = slider({ ...RADII, "aria-label": "Brush size" }, (radius) => this.choose({ radius }));

  /** `add` takes a new mark, `visit(spot)` shows another page, and `pick` opens the file chooser. */
  constructor(collection, { add, undo, redo, pick, visit }, signal) {
    Object.assign(this, { collection, add, visit, nextPicture: latest(signal) });
    this.undo = iconButton("undo", "Undo", undo);
    this.redo = iconButton("redo", "Redo", redo);
    const another = iconButton("picture", "Choose a picture of your own", pick);
    this.element = h(
      "div.board",
      {},
      h("div.query-head", {}, this.#name, this.#share, lamp("Mask"), another),
      this.#holder,
      h(
        "div.toolbar",
        {},
        this.#sides.element,
        this.#shapes.element,
        this.#radius,
        h("div.history", {}, this.undo, this.redo),
      ),
      this.#fault,
    );
    const pressed = (event) => {
      if (
        event.target.matches("select, input:not([type]), [type=search], [type=number]") ||
        event.altKey
      )
        return;
      const key = event.key.toLowerCase();
      if (!event.ctrlKey && !event.metaKey)
        return Object.hasOwn(KEYS, key) && this.choose(KEYS[key]);
      if (key !== "z") return;
      event.preventDefault();
      (event.shiftKey ? redo : undo)();
    };
    addEventListener("keydown", pressed, { signal });
    this.choose({});
  }

  choose(changed) {
    const { side, shape, radius } = Object.assign(this.#tool, changed);
    this.#sides.show(side);
    this.#shapes.show(shape);
    this.#radius.hidden = shape !== "brush";
    this.#radius.value = radius;
    setVars(this.#radius, { filled: (radius - RADII.min) / (RADII.max - RADII.min) });
    this.#open?.viewer.setPanning(side === "move");
  }

  /** Choose a side, if one is chosen at all. */
  suggestSide(side) {
    if (this.#tool.side !== "move") this.choose({ side });
  }

  /** Show a stored picture or an upload, with its `box` in view. `retry` is offered if it fails. */
  async open(spot, retry) {
    const signal = this.nextPicture();
    this.#open = null;
    for (const element of [this.#name, this.#share, this.#fault]) fill(element);
    if (!spot.key && !spot.upload) {
      const text = "Pick a picture that shows it. Mark some of it Yes, and some of the rest No.";
      return fill(this.#holder, notice("Teach it a material", text));
    }
    fill(this.#holder, h("p.hint", { role: "status" }, "Opening the picture…"));
    try {
      const picture = await openPicture(this.collection, spot, signal);
      const viewer = new Viewer(picture, signal, spot.box);
      const marker = new Marker(viewer, () => this.#tool, this.add);
      const told = (words) => {
        fill(this.#share, words);
        fill(this.#fault);
      };
      const failed = (error, again) => {
        fill(this.#share);
        fill(this.#fault, sentence(error.message), button("Try again", again, { kind: "quiet" }));
      };
      this.#open = { viewer, marker, mask: new MaskLayer(viewer, { told, failed }, signal) };
      fill(this.#name, pathLabel(picture.name));
      fill(
        this.#holder,
        viewer.element,
        pager(picture, (page) => this.visit({ key: spot.key, page })),
      );
      if (picture.tiled && !spot.box) this.#tool.side = "move";
      this.choose({});
    } catch (error) {
      if (!signal.aborted)
        fill(this.#holder, failure("That picture could not be opened", error, retry));
    }
  }

  /** Show the draft's marks at once, and then the mask of its `material`, if it has one yet. */
  async show(draft, material) {
    this.undo.disabled = !draft.canUndo;
    this.redo.disabled = !draft.canRedo;
    if (!this.#open) return;
    const { viewer, marker, mask } = this.#open;
    marker.show(draft.marks);
    fill(this.#fault);
    const outside = material && !viewer.picture.key;
    if (!material || outside)
      fill(this.#share, outside && "Masks show on the collection's pictures");
    await mask.show(outside ? null : material);
  }
}
