// Looking after collections: the list, the chosen one, and the workers.

import { call } from "../api.js";
import { button } from "../controls.js";
import { fill, h } from "../dom.js";
import { notice } from "../notices.js";
import { address } from "../route.js";
import { count } from "../words.js";
import { collectionPane } from "./collection.js";
import { askToCreate } from "./create.js";
import { workers } from "./workers.js";

function welcome(creates, create) {
  if (!creates)
    return notice(
      "No collections yet",
      "Your key can search but not create one: ask whoever runs this server.",
    );
  const text = [
    "A collection is a folder of pictures, indexed for searching. To try one first, run ",
    h("code", {}, "emdex demo"),
    ".",
  ];
  return notice(
    "No collections yet",
    text,
    button("Create a collection", create, { kind: "primary" }),
  );
}

export async function manageView({ collections, chosen, manages, creates, signal, reload }) {
  const status = await call("GET", "status", { signal });
  const create = () => askToCreate(status, signal);
  const sizes = new Map(collections.map(({ name }) => [name, h("small")]));
  const showSize = ({ name, images }) => fill(sizes.get(name), count(images, "picture"));
  const entry = (collection) => {
    const { name } = collection;
    const attributes = {
      href: address("collections", { collection: name }),
      "aria-current": collection === chosen && "true",
    };
    return h("li", {}, h("a", attributes, h("span", {}, name), showSize(collection)));
  };
  const add = creates && button("New collection", create, { kind: "quiet", symbol: "plus" });
  const pane = chosen
    ? collectionPane(chosen, { manages, deletes: creates, signal, reload, changed: showSize })
    : welcome(creates, create);
  return h(
    "div.split.manage",
    {},
    h(
      "aside.sidebar",
      {},
      h(
        "section",
        {},
        h("header", {}, h("h2.label", {}, "Collections"), add),
        h("ul.shelf", {}, collections.map(entry)),
      ),
      workers(status, signal),
    ),
    h("div.pane", {}, pane),
  );
}
