// Looking after collections: the list, the chosen one, and the workers.

import { button } from "../controls.js";
import { fill, h } from "../dom.js";
import { notice, reporting } from "../notices.js";
import { address } from "../route.js";
import { count } from "../words.js";
import { collectionPane } from "./collection.js";
import { askToCreate } from "./create.js";
import { workers } from "./workers.js";

function welcome(create) {
  if (!create)
    return notice(
      "No collections yet",
      "Your key can search but not create one: ask whoever runs this server.",
    );
  return notice(
    "No collections yet",
    "Pick a folder of pictures. Once it is indexed, you can search it by texture and measure what it shows. The pictures stay where they are.",
    button("Create a collection", create, { kind: "primary" }),
  );
}

export class ManageView {
  #shelf = h("ul.shelf");
  #listed = "";
  #pane = null;

  constructor(chosen, { collections, access, signal, reload }) {
    const manages = access.access === "manage";
    const create = manages && !access.collections && reporting(() => askToCreate(access, signal));
    const add = create && button("New collection", create, { kind: "quiet", symbol: "plus" });
    if (chosen) this.#pane = collectionPane(chosen, { manages, deletes: create, signal, reload });
    const reference = h("a", { href: "docs" }, "The reference of the HTTP API");
    this.element = h(
      "div.split.manage",
      {},
      h(
        "aside.sidebar",
        {},
        h("section", {}, h("header", {}, h("h2.label", {}, "Collections"), add), this.#shelf),
        h("section.form", {}, workers(signal), h("small", {}, reference)),
      ),
      h("div.pane", {}, this.#pane?.element ?? welcome(create)),
    );
    this.update(chosen, collections);
  }

  open() {}

  update(chosen, collections) {
    this.#pane?.update(chosen);
    const listed = JSON.stringify(collections.map(({ name, images }) => [name, images]));
    if (listed === this.#listed) return;
    this.#listed = listed;
    const entry = ({ name, images }) => {
      const attributes = {
        href: address("collections", { collection: name }),
        "aria-current": name === chosen?.name && "true",
      };
      const words = [h("span", {}, name), h("small", {}, count(images, "picture"))];
      return h("li", {}, h("a", attributes, words));
    };
    fill(this.#shelf, collections.map(entry));
  }
}
