// The query picture, on which boxes are drawn, moved and resized by pointer or keyboard.

import { h, setVars } from "../dom.js";
import { holding } from "../lanes.js";
import { toast } from "../notices.js";
import { frame } from "../thumbnails.js";
import { around, moved, placed, resized, spanned } from "./boxes.js";
import { followDrag } from "./drag.js";
import { boxed, hasRoom, letter, tint, WHOLE, withBox, without } from "./query.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const CORNERS = ["nw", "ne", "sw", "se"];
const STEPS_ACROSS = 50;

export class Stage {
  #boxes = new Map();
  #parts = WHOLE;
  #several = true;
  #dragging = false;

  /** `change(parts, pace)`: "draft" during a drag, "soon" after a key, and "now" otherwise. */
  constructor(picture, change) {
    Object.assign(this, { picture, change, element: frame(picture, picture.name) });
    this.element.classList.add("stage");
    this.element.addEventListener("pointerdown", (event) => this.#press(event));
  }

  show(parts, several) {
    this.#parts = parts;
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

  /** Add a box near the middle, a little off the last one, and hand it the keyboard. */
  add() {
    const { width, height } = this.picture;
    const shift = 0.5 + (this.#several ? this.#boxes.size : 0) * 0.06;
    const parts = this.#adding(this.#parts, around([width * shift, height * shift], this.picture));
    if (!parts) return;
    this.change(parts, "now");
    this.#boxes.get(parts.at(-1).slot).focus();
  }

  #adding(parts, box) {
    if (!this.#several) return withBox(WHOLE, box);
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
      const step = Math.ceil(Math.max(this.picture.width, this.picture.height) / STEPS_ACROSS);
      const shift = ARROWS[event.key].map((sign) => sign * step);
      const shape = (box) => (event.shiftKey ? resized : moved)(box, shift, this.picture);
      this.change(this.#reshaped(this.#parts, slot, shape), "soon");
    } else return;
    event.preventDefault();
  }

  #point({ clientX, clientY }) {
    const { left, top, width, height } = this.element.getBoundingClientRect();
    return [
      ((clientX - left) / width) * this.picture.width,
      ((clientY - top) / height) * this.picture.height,
    ];
  }

  /** What a drag that starts at `press` makes of the parts when it reaches a point. */
  #gesture(press, slot) {
    const [before, start, size] = [this.#parts, this.#point(press), this.picture];
    const corner = press.target.dataset.corner;
    if (slot === null) return (point) => this.#adding(before, spanned(start, point, size));
    return (point) =>
      this.#reshaped(before, slot, ([x, y, w, h]) => {
        const shift = [point[0] - start[0], point[1] - start[1]];
        if (!corner) return moved([x, y, w, h], shift, size);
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
      if (!this.#boxes.size) after = withBox(WHOLE, around(this.#point(press), this.picture));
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
