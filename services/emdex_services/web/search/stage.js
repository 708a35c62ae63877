// Boxes over the query picture, which are drawn, moved and resized by pointer or keyboard.

import { h, setVars } from "../dom.js";
import { holding } from "../lanes.js";
import { toast } from "../notices.js";
import {
  around,
  centre,
  grain,
  moved,
  placed,
  pointOn,
  resized,
  sizeOn,
  spanned,
  whole,
} from "../pictures/boxes.js";
import { followDrag } from "../pictures/drag.js";
import { boxed, hasRoom, letter, tint, WHOLE, withBox, without } from "./query.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const CORNERS = ["nw", "ne", "sw", "se"];
const FINGER = 44;

export class Stage {
  #boxes = new Map();
  #parts = WHOLE;
  #several = true;
  #dragging = false;

  /**
   * `element` covers the picture exactly. `change(parts, pace)` has "draft" during a drag, "soon"
   * after a key, and "now" otherwise. It leaves alone a press for which `draws` is false.
   */
  constructor(picture, element, change, draws = () => true) {
    Object.assign(this, { picture, element, change });
    element.classList.add("stage");
    element.addEventListener("pointerdown", (event) => {
      if (draws(event)) this.#press(event);
    });
  }

  get #size() {
    return sizeOn(this.element, this.picture);
  }

  /** Unless the method takes `several`, only the last box shows, and the others are kept. */
  show(all, several) {
    const parts = several ? all : all.slice(-1);
    this.#parts = all;
    this.#several = several;
    for (const [slot, element] of this.#boxes) {
      if (boxed(parts).some((part) => part.slot === slot)) continue;
      this.#boxes.delete(slot);
      element.remove();
    }
    for (const part of boxed(parts)) {
      setVars(this.#boxes.get(part.slot) ?? this.#create(part), placed(part.box, this.picture));
    }
  }

  /** Add a box near the middle of an area, a little off the last one, and hand it the keyboard. */
  add(area = whole(this.picture)) {
    const shift = (this.#several ? this.#boxes.size : 0) * 0.06;
    const point = centre(area).map((middle, axis) => middle + shift * area[axis + 2]);
    const parts = this.#adding(this.#parts, around(point, this.#size));
    if (!parts) return;
    this.change(parts, "now");
    this.#boxes.get(parts.at(-1).slot).focus({ preventScroll: true });
  }

  #adding(parts, box) {
    const last = parts.at(-1);
    if (!this.#several && last.box) return this.#reshaped(parts, last.slot, () => box);
    if (hasRoom(parts)) return withBox(parts, box);
    toast("a search takes eight boxes at most: remove one first");
    return null;
  }

  #create(part) {
    const attributes = {
      tabindex: "0",
      role: "application",
      "aria-label": `Box ${letter(part)}`,
      "aria-describedby": "box-keys",
      "data-slot": part.slot,
      vars: tint(part),
      onkeydown: (event) => this.#key(event, part.slot),
    };
    const handles = CORNERS.map((corner) => h("span.handle", { "data-corner": corner }));
    const element = h("div.box", attributes, h("span.tag", {}, letter(part)), handles);
    this.#boxes.set(part.slot, element);
    this.element.append(element);
    return element;
  }

  #reshaped(parts, slot, shape) {
    return parts.map((part) => (part.slot === slot ? { ...part, box: shape(part.box) } : part));
  }

  #key(event, slot) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Delete" || event.key === "Backspace") {
      this.change(without(this.#parts, slot), "now");
    } else if (event.key in ARROWS) {
      const step = grain(this.#size);
      const shift = ARROWS[event.key].map((sign) => sign * step);
      const shape = (box) => (event.shiftKey ? resized : moved)(box, shift, this.#size);
      this.change(this.#reshaped(this.#parts, slot, shape), "soon");
    } else return;
    event.preventDefault();
    event.stopPropagation();
  }

  #point(event) {
    return pointOn(this.element, this.picture, event);
  }

  /** What a drag that starts at `press` makes of the parts when it reaches a point. */
  #gesture(press, slot) {
    const [before, start, size] = [this.#parts, this.#point(press), this.#size];
    if (slot === null) return (point) => this.#adding(before, spanned(start, point, size));
    return (point) =>
      this.#reshaped(before, slot, ([x, y, w, h]) => {
        const shift = [point[0] - start[0], point[1] - start[1]];
        // On a box smaller than itself, a finger cannot tell a corner from the middle.
        const fumbling = press.pointerType === "touch" && Math.max(w, h) < FINGER * size.scale;
        const { corner } = press.target.dataset;
        if (!corner || fumbling) return moved([x, y, w, h], shift, size);
        const across = corner.includes("w") ? [x + w, x] : [x, x + w];
        const down = corner.includes("n") ? [y + h, y] : [y, y + h];
        return spanned([across[0], down[0]], [across[1] + shift[0], down[1] + shift[1]], size);
      });
  }

  async #press(press) {
    if (press.button !== 0 || this.#dragging) return;
    const target = press.target.closest(".box");
    const slot = target ? Number(target.dataset.slot) : null;
    const [before, gesture] = [this.#parts, this.#gesture(press, slot)];
    let after = null;
    const draft = (event) => {
      after = gesture(this.#point(event));
      if (after) this.change(after, "draft");
    };
    const finish = (released) => {
      this.#dragging = false;
      if (!released) return this.change(before, "draft");
      // A tap points at a texture too, but only at first: later it is more likely a slip.
      if (!this.#boxes.size) after = withBox(WHOLE, around(this.#point(press), this.#size));
      if (!after) return;
      this.change(after, "now");
      const box = this.#boxes.get(slot ?? after.at(-1).slot);
      box.focus({ preventScroll: true, focusVisible: false });
    };
    this.#dragging = true;
    // Waiting requests stay put, so that the server is idle when the box is let go.
    await holding(followDrag(press, draft).then(finish));
  }
}
