// Marks over one picture in a viewer, and the drawing of new ones.

import { holding } from "../lanes.js";
import { around, centre, pointOn, ring, sizeOn, spanned, whole } from "../pictures/boxes.js";
import { followDrag } from "../pictures/drag.js";
import { strokeRings } from "./brush.js";
import { ringsOfMask } from "./masks.js";

export const isOn = (mark, picture) =>
  (picture.key ? mark.key === picture.key : mark.upload === picture.upload) &&
  (mark.page ?? 0) === (picture.page ?? 0);

export const ringsOf = async ({ box, polygon, mask }, picture) =>
  mask ? ringsOfMask(mask, picture) : (polygon ?? [ring(box ?? whole(picture))]);

const kindOf = (yes) => `mark ${yes ? "yes" : "no"}`;

export class Marker {
  #drawn = new Map();
  #sheet;

  /** `tool()` gives `{ side, shape, radius }` as they are now, and `add` takes a new mark. */
  constructor(viewer, tool, add) {
    Object.assign(this, { viewer, tool, add, picture: viewer.picture });
    this.#sheet = viewer.sheet();
    this.#sheet.addEventListener("pointerdown", (press) => this.#press(press));
    viewer.element.firstChild.addEventListener("keydown", ({ key }) => {
      if (key === "Enter" && tool().side !== "move") this.#add(this.#dab(centre(viewer.visible())));
    });
  }

  show(marks) {
    const own = new Set(marks.filter((mark) => isOn(mark, this.picture)));
    for (const [mark, layer] of this.#drawn) {
      if (own.has(mark)) continue;
      this.#drawn.delete(mark);
      layer.then((outline) => outline.remove());
    }
    for (const mark of own) {
      if (this.#drawn.has(mark)) continue;
      const outline = (rings) => this.viewer.outline(rings, kindOf(mark.yes));
      this.#drawn.set(
        mark,
        ringsOf(mark, this.picture)
          .catch(() => [])
          .then(outline),
      );
    }
  }

  #add(region) {
    const { key, page, upload } = this.picture;
    this.add({ yes: this.tool().side === "yes", key, page, upload, ...region });
  }

  #stroke(path) {
    const size = sizeOn(this.#sheet, this.picture);
    return { polygon: strokeRings(path, Math.max(2, this.tool().radius * size.scale), size) };
  }

  /** What a tap marks. */
  #dab(point) {
    if (this.tool().shape === "brush") return this.#stroke([point]);
    return { box: around(point, sizeOn(this.#sheet, this.picture)) };
  }

  async #press(press) {
    const { side, shape } = this.tool();
    if (press.button !== 0 || !press.isPrimary || side === "move") return;
    const path = [pointOn(this.#sheet, this.picture, press)];
    let region = this.#dab(path[0]);
    let outline = null;
    const draft = (event) => {
      path.push(pointOn(this.#sheet, this.picture, event));
      region =
        shape === "brush"
          ? this.#stroke(path)
          : { box: spanned(path[0], path.at(-1), sizeOn(this.#sheet, this.picture)) };
      outline?.remove();
      outline = this.viewer.outline(region.polygon ?? [ring(region.box)], kindOf(side === "yes"));
    };
    const finish = (released) => {
      outline?.remove();
      if (released) this.#add(region);
    };
    // Waiting requests stay put, so that the server is idle when the mark is made.
    await holding(followDrag(press, draft).then(finish));
  }
}
