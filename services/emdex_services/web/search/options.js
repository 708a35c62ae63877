// How to match and where to look. Only the phone choice shows until the rest is wanted.

import { button, field, select, toggle } from "../controls.js";
import { fill, h, setVars } from "../dom.js";
import { method } from "../methods.js";
import { filterEditor, inUse } from "./filters.js";
import { DEFAULTS, SWITCHES } from "./query.js";
import { methodOf } from "./requests.js";

const COLOURS = [
  [0, "ignored"],
  [0.4, "a little"],
  [1, "as usual"],
  [2.5, "a lot"],
  [6, "above all"],
];
const SWITCH_WORDS = {
  any_rotation: "At any angle",
  any_scale: "At any size",
  any_camera: "In any light, from any camera",
};

function changes(options) {
  const { where, ...plain } = options;
  return (
    Object.keys(plain).filter((name) => plain[name] !== DEFAULTS[name]).length + inUse(where).length
  );
}

export class Options {
  element = h("div.options");
  #details = h("details.more");
  #options = DEFAULTS;
  #sync;

  constructor(collection, change) {
    Object.assign(this, { collection, change });
  }

  #set(changed, pace = "now") {
    this.#options = { ...this.#options, ...changed };
    this.#sync();
    this.change(this.#options, pace);
  }

  #reset() {
    this.show(DEFAULTS);
    this.#details.firstChild.focus();
    this.#set({});
  }

  #method() {
    const names = this.collection.indexed_methods;
    const onchange = ({ target }) =>
      this.#set({ method: target.value === names[0] ? "" : target.value });
    const choices = names.map((name) => [name, method(name).label]);
    return field("Compare by", select(choices, this.#options.method, { onchange }));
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
    return [
      field(
        "Only paths that start with",
        h("input", { value: prefix, placeholder: "folder/", oninput }),
      ),
      filterEditor(fields, where, (rows) => this.#set({ where: rows }, "soon")),
      fields.length > 0 && field("Show", select(groups, group_by, { onchange })),
    ];
  }

  show(options) {
    this.#options = options;
    const switched = (names) => ({
      onchange: ({ target }) =>
        this.#set(Object.fromEntries(names.map((name) => [name, target.checked]))),
    });
    const phone = toggle(
      "A phone photo of a sample",
      switched(SWITCHES),
      "Allows for its angle, size and light",
    );
    const switches = SWITCHES.map((name) => toggle(SWITCH_WORDS[name], switched([name])));
    const oninput = () => this.#set({ colour: COLOURS[slider.valueAsNumber][0] }, "soon");
    const slider = h("input", {
      type: "range",
      min: 0,
      max: COLOURS.length - 1,
      "aria-label": "Colour counts",
      oninput,
    });
    const output = h("output", { "aria-live": "off" });
    const colour = h("div.share", {}, h("span.label", {}, "Colour counts"), output, slider);
    const vectorNote = h(
      "small",
      {},
      "This method compares one region with whole pictures. It has no shares and lights nothing.",
    );
    const badge = h("span.badge");
    const reset = button("Reset options", () => this.#reset());

    this.#sync = () => {
      const now = this.#options;
      const { clusters, colour: coloured } = methodOf(this.collection, now);
      const step = COLOURS.findLastIndex(([weight]) => weight <= now.colour);
      slider.value = step;
      slider.ariaValueText = output.value = COLOURS[step][1];
      setVars(slider, { filled: step / (COLOURS.length - 1) });
      phone.input.checked = SWITCHES.every((name) => now[name]);
      switches.forEach(({ input }, at) => {
        input.checked = now[SWITCHES[at]];
      });
      for (const { element } of [phone, ...switches]) element.hidden = !clusters;
      colour.hidden = !coloured;
      vectorNote.hidden = clusters;
      badge.hidden = reset.hidden = !changes(now);
      fill(badge, `${changes(now)} changed`);
    };
    const controls = [
      this.#method(),
      vectorNote,
      colour,
      switches.map(({ element }) => element),
      this.#scope(),
      reset,
    ];
    fill(this.#details, h("summary", {}, "More options", badge), h("div.form", {}, controls));
    fill(this.element, phone.element, this.#details);
    this.#sync();
  }
}
