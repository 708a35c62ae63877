// Whether the material can be trusted yet, and the parts most worth an answer.

import { button } from "../controls.js";
import { fill, h, latest } from "../dom.js";
import { count, sentence } from "../words.js";
import { sampleOf } from "./marks.js";

function nextStep({ marks }) {
  if (!marks.length) return "Mark a few places that show the material as Yes.";
  return marks[0].yes
    ? "Now choose No, and mark a few places that are something else."
    : "Now choose Yes, and mark a few places that show the material.";
}

export class Review {
  #advice = h("p.advice", { role: "status" });
  #cards = h("ul.suggestions");
  #newest = [];
  #others = button("Show others", () => this.#suggest(this.#newest), { kind: "quiet" });
  #asking = h(
    "div",
    { hidden: true },
    h(
      "header",
      {},
      h("h2.label", {}, "Is this the material? Pass over what is mixed."),
      this.#others,
    ),
    this.#cards,
  );
  #answering = false;
  element = h("section.review", { "aria-label": "Review" }, this.#advice, this.#asking);

  /** `add(mark)` takes an answer, `visit(spot)` shows a part, and `doubt(marks)` flags some. */
  constructor(collection, actions, signal) {
    Object.assign(this, { collection, signal, nextReview: latest(signal) }, actions);
  }

  /** The request waits until `turn` settles. */
  async show(draft, material, turn) {
    const signal = this.nextReview();
    this.element.ariaBusy = `${Boolean(material)}`;
    if (!material) {
      this.#suggest([]);
      return fill(this.#advice, nextStep(draft));
    }
    if (this.#asking.hidden) fill(this.#advice, "Checking the marks…");
    try {
      await turn;
      const { advice, doubtful, suggested } = await material.review(signal);
      const marks = doubtful.map(
        ({ side, number }) => draft.marks.filter(({ yes }) => yes === (side === "yes"))[number],
      );
      this.doubt(marks);
      const doubts = ` The others contradict ${count(marks.length, "mark")}, flagged with a “?”.`;
      fill(this.#advice, advice, marks.length > 0 && doubts);
      this.#newest = suggested;
      this.#others.hidden = false;
      // New parts must not slip under a pointer that is about to answer the old ones.
      if (!this.#answering || !this.#cards.querySelector("li:not([inert])"))
        this.#suggest(suggested);
    } catch (error) {
      if (signal.aborted) return;
      const again = button("Try again", () => this.show(draft, material), { kind: "quiet" });
      fill(this.#advice, h("span.fault", {}, sentence(error.message)), again);
    }
    this.#answering = false;
    this.element.ariaBusy = "false";
  }

  #suggest(spots) {
    this.#asking.hidden = !spots.length;
    this.#others.hidden = true;
    fill(
      this.#cards,
      spots.map((spot) => this.#card(spot)),
    );
  }

  #card(spot) {
    const answer = (yes) => () => {
      card.inert = this.#answering = true;
      this.#cards.querySelector("li:not([inert]) .button")?.focus({ preventScroll: true });
      this.add({ yes, ...spot });
    };
    const open = {
      type: "button",
      title: `See it in ${spot.key}`,
      onclick: () => this.visit(spot),
    };
    const card = h(
      "li",
      {},
      h("button.sample", open, sampleOf(this.collection, spot, this.signal).element),
      button("Yes", answer(true), { kind: "yes" }),
      button("No", answer(false), { kind: "no" }),
    );
    return card;
  }
}
