// How to match and where to look. Only the phone choice shows until the rest is wanted.

import { button, field, select, slider, toggle } from "../controls.js";
import { fill, h, setVars } from "../dom.js";
import { DEFAULTS, methodOf, methodsOf, placesOf, SWITCHES } from "./choices.js";
import { filterEditor, inUse } from "./filters.js";

const COLOURS = [
  [0, "ignored"],
  [0.4, "a little"],
  [1, "as usual"],
  [2.5, "a lot"],
  [6, "above all"],
];
const PLACES = ["1", "10", "100"];
const SWITCH_WORDS = {
  phone_photo: ["A phone photo of a sample", "Allows for its angle, size and light"],
  any_rotation: ["At any angle"],
  any_scale: ["At any size"],
  any_camera: ["In any light, from any camera"],
};

function changes(options, grouping) {
  const { where, ...plain } = grouping ? options : { ...options, group_by: "" };
  return (
    Object.keys(plain).filter((name) => plain[name] !== DEFAULTS[name]).length + inUse(where).length
  );
}

export class Options {
  element = h("div.options");
  #details = h("details.more");
  #options = DEFAULTS;
  #filters;
  #sync;

  constructor(collection, change, { teaching, grouping }) {
    Object.assign(this, { collection, change, teaching, grouping });
  }

  #set(changed, pace = "now") {
    this.#options = { ...this.#options, ...changed };
    this.#sync();
    this.change(this.#options, pace);
  }

  #reset() {
    // Where the view has its own control for grouping, that stays.
    this.show({ ...DEFAULTS, group_by: this.grouping ? "" : this.#options.group_by });
    this.#details.firstChild.focus();
    this.#set({});
  }

  reveal() {
    this.#details.open = true;
  }

  addFilter() {
    this.reveal();
    this.#filters.add();
  }

  #method() {
    const methods = methodsOf(this.collection, this.teaching);
    const onchange = ({ target }) =>
      this.#set({ method: target.value === methods[0].name ? "" : target.value });
    const choices = methods.map(({ name, label }) => [name, label]);
    return field("Compare by", select(choices, this.#options.method, { onchange }));
  }

  #places() {
    const usual = placesOf(this.collection, DEFAULTS);
    const onchange = ({ target }) =>
      this.#set({ places: target.value === usual ? "" : target.value });
    const choices = PLACES.map((most) => [
      most,
      most === "1" ? "Its best page or place" : `Up to ${most}`,
    ]);
    return field(
      "Hits from one file",
      select(choices, placesOf(this.collection, this.#options), { onchange }),
    );
  }

  #scope() {
    const { fields } = this.collection;
    const { prefix, group_by, where } = this.#options;
    const oninput = ({ target }) => this.#set({ prefix: target.value }, "soon");
    const onchange = ({ target }) => this.#set({ group_by: target.value });
    const groups = [
      ["", "Every picture"],
      ...fields.map((name) => [name, `The best of each ${name}`]),
    ];
    this.#filters = filterEditor(this.collection, where, (rows) =>
      this.#set({ where: rows }, "soon"),
    );
    return [
      field(
        "Only paths that start with",
        h("input", { value: prefix, placeholder: "folder/", oninput }),
      ),
      this.#filters.element,
      this.grouping && fields.length > 0 && field("Show", select(groups, group_by, { onchange })),
    ];
  }

  show(options) {
    this.#options = options;
    const switches = SWITCHES.map((name) => {
      const [label, hint] = SWITCH_WORDS[name];
      return toggle(
        label,
        { onchange: ({ target }) => this.#set({ [name]: target.checked }) },
        hint,
      );
    });
    const [phone, ...others] = switches.map(({ element }) => element);
    const weight = slider(
      { min: 0, max: COLOURS.length - 1, "aria-label": "Colour counts" },
      (step) => this.#set({ colour: COLOURS[step][0] }, "soon"),
    );
    const output = h("output", { "aria-live": "off" });
    const colour = h("div.share", {}, h("span.label", {}, "Colour counts"), output, weight);
    const vectorNote = h(
      "small",
      {},
      "This method compares one region with whole pictures. It has no shares and lights nothing.",
    );
    const badge = h("span.badge");
    const reset = button("Reset options", () => this.#reset());

    this.#sync = () => {
      const now = this.#options;
      const { clusters, colour: coloured } = methodOf(this.collection, now, this.teaching) ?? {};
      const step = COLOURS.findLastIndex(([value]) => value <= now.colour);
      weight.value = step;
      weight.ariaValueText = output.value = COLOURS[step][1];
      setVars(weight, { filled: step / (COLOURS.length - 1) });
      switches.forEach(({ input, element }, at) => {
        input.checked = now[SWITCHES[at]];
        element.hidden = !clusters;
      });
      colour.hidden = !coloured;
      vectorNote.hidden = clusters;
      badge.hidden = reset.hidden = !changes(now, this.grouping);
      fill(badge, `${changes(now, this.grouping)} changed`);
    };
    const controls = [
      this.#method(),
      vectorNote,
      colour,
      this.teaching && phone,
      others,
      this.#scope(),
      this.grouping && this.#places(),
      reset,
    ];
    fill(this.#details, h("summary", {}, "More options", badge), h("div.form", {}, controls));
    fill(this.element, !this.teaching && phone, this.#details);
    this.#sync();
  }
}
