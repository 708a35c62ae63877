// A row for each part: its swatch, and a slider for how much of a picture it should fill.

import { iconButton, slider } from "../controls.js";
import { fill, h, setVars } from "../dom.js";
import { paintSwatch, swatch } from "../pictures/swatch.js";
import { percent } from "../words.js";
import { LEAST_SHARE, partName, tint, without, withShare } from "./query.js";

export class Shares {
  element = h("ul.shares");
  #rows = [];
  #parts = [];
  #slide = null;

  constructor(picture, change) {
    Object.assign(this, { picture, change });
  }

  /** Without `sliders`, only the last part counts. */
  show(all, sliders) {
    const parts = sliders ? all : all.slice(-1);
    // Rows stay while their parts do: a new slider would lose the drag or the focus.
    if (`${parts.map(partName)}` !== `${this.#rows.map(({ name }) => name)}`) {
      this.#rows = parts.map((part) => this.#row(part));
      fill(
        this.element,
        this.#rows.map((row) => row.element),
      );
    }
    this.#parts = all;
    parts.forEach((part, at) => {
      const { input, output, sample } = this.#rows[at];
      const words = part.share < 1 ? `at least ${percent(part.share)}` : "all of it";
      input.value = part.share;
      input.hidden = output.hidden = !sliders;
      input.ariaValueText = output.value = words;
      setVars(input, { filled: part.share });
      paintSwatch(sample, this.picture, part.box);
    });
  }

  /** Others give way from where they stood before this slider moved, so they come back too. */
  #set(slot, share) {
    const goesOn = this.#slide?.slot === slot && this.#slide.result === this.#parts;
    const from = goesOn ? this.#slide.from : this.#parts;
    this.#slide = { slot, from, result: withShare(from, slot, share) };
    this.change(this.#slide.result, "soon");
  }

  #row(part) {
    const name = partName(part);
    const range = { min: LEAST_SHARE, max: 1, step: LEAST_SHARE, "aria-label": `Share of ${name}` };
    const input = slider(range, (share) => this.#set(part.slot, share));
    const remove = () => this.change(without(this.#parts, part.slot), "now");
    const [output, sample] = [h("output", { "aria-live": "off" }), swatch(this.picture, part.box)];
    const element = h(
      "li",
      { vars: tint(part) },
      sample,
      h("div.share", {}, h("span.label", {}, name), output, input),
      part.box && iconButton("close", `Remove ${name}`, remove),
    );
    return { name, element, input, output, sample };
  }
}
