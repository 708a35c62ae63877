// Every mark of the draft as a swatch, to go to or to remove.

import { iconButton } from "../controls.js";
import { fill, h } from "../dom.js";
import { boundsOf } from "../pictures/boxes.js";
import { smallPicture } from "../pictures/picture.js";
import { paintSwatch, swatch } from "../pictures/swatch.js";
import { ringsOf } from "./marker.js";

/** A swatch of a mark or a suggestion, and the promise of the box around it. */
export function sampleOf(collection, mark, signal) {
  const element = swatch();
  const paint = async () => {
    const picture = await smallPicture(collection, mark, signal);
    const box = boundsOf((await ringsOf(mark, picture)).flat());
    await paintSwatch(element, picture, box);
    return box;
  };
  // Without its picture the swatch stays blank, and opening the mark says why.
  return { element, box: paint().catch(() => null) };
}

export class Marks {
  element = h("ul.marks", { "aria-label": "Marks" });
  #chips = new Map();

  /** `visit(spot)` shows a mark, and `remove(mark)` takes it away. */
  constructor(collection, { visit, remove }, signal) {
    Object.assign(this, { collection, visit, remove, signal });
  }

  show(draft) {
    const chips = draft.marks.map((mark) => [mark, this.#chips.get(mark) ?? this.#chip(mark)]);
    this.#chips = new Map(chips);
    for (const [mark, chip] of chips) {
      const [open, remove] = chip.children;
      open.title = open.ariaLabel = draft.label(mark);
      remove.title = remove.ariaLabel = `Remove ${draft.label(mark).toLowerCase()}`;
      chip.classList.remove("doubtful");
    }
    fill(this.element, chips.map(([, chip]) => chip).reverse());
  }

  /** Flag marks that the others contradict, and put them first. */
  doubt(marks) {
    const chips = marks.map((mark) => this.#chips.get(mark));
    for (const chip of chips) {
      chip.classList.add("doubtful");
      chip.firstChild.title = chip.firstChild.ariaLabel += ", doubtful";
    }
    this.element.prepend(...chips);
  }

  #chip(mark) {
    const sample = sampleOf(this.collection, mark, this.signal);
    const onclick = async () => this.visit({ ...mark, box: await sample.box });
    return h(
      `li.${mark.yes ? "yes" : "no"}`,
      {},
      h(
        "button.sample",
        { type: "button", onclick },
        sample.element,
        h("b", {}, mark.yes ? "Yes" : "No"),
      ),
      iconButton("close", "Remove", () => this.remove(mark)),
    );
  }
}
