// A row for each part: its swatch, and a slider for how much of a picture it should fill.

import { iconButton } from "../controls.js";
import { fill, h, setVars } from "../dom.js";
import { percent } from "../words.js";
import { LEAST_SHARE, letter, tint, without, withShare } from "./query.js";
import { paintSwatch, swatch } from "./swatch.js";

export const partName = (part) => (part.box ? `Box ${letter(part)}` : "Whole picture");

export class Shares {
  element = h("ul.shares");
  #rows = [];
  #parts = [];

  constructor(picture, change) {
    Object.assign(this, { picture, change });
  }

  show(parts, sliders) {
    // Rows stay while their parts do: a new slider would lose the drag or the focus.
    if (`${parts.map(partName)}` !== `${this.#parts.map(partName)}`) {
      this.#rows = parts.map((part) => this.#row(part));
      fill(
        this.element,
        this.#rows.map((row) => row.element),
      );
    }
    this.#parts = parts;
    parts.forEach((part, at) => {
      const { slider, output, sample } = this.#rows[at];
      const words = part.share < 1 ? `at least ${percent(part.share)}` : "all of it";
      slider.value = part.share;
      slider.hidden = output.hidden = !sliders;
      slider.ariaValueText = output.value = words;
      setVars(slider, { filled: part.share });
      paintSwatch(sample, this.picture, part);
    });
  }

  #row(part) {
    const slider = h("input", {
      type: "range",
      min: LEAST_SHARE,
      max: 1,
      step: LEAST_SHARE,
      "aria-label": `Share of ${partName(part)}`,
      oninput: () => this.change(withShare(this.#parts, part.slot, slider.valueAsNumber), "soon"),
    });
    const remove = () => this.change(without(this.#parts, part.slot), "now");
    const [output, sample] = [h("output", { "aria-live": "off" }), swatch(this.picture, part)];
    const element = h(
      "li",
      { vars: tint(part) },
      sample,
      h("div.share", {}, h("span.label", {}, partName(part)), output, slider),
      part.box && iconButton("close", `Remove ${partName(part)}`, remove),
    );
    return { element, slider, output, sample };
  }
}
