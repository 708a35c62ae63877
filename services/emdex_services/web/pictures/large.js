// One picture of a list, large enough to zoom into, perhaps beside the query.
//
// The list has `count()`, `item(at, page)`, `hasMore()` and `more()`. An item has the `spot` to show, a
// `label`, `facts` as pairs, `actions`, and `light(viewer, signal, failed)` to lay something over it.

import { button, iconButton, modal } from "../controls.js";
import { fill, h, latest } from "../dom.js";
import { failure, reporting } from "../notices.js";
import { asStep } from "../route.js";
import { number, sentence } from "../words.js";
import { pathLabel } from "./caption.js";
import { lamp } from "./lights.js";
import { pager } from "./pager.js";
import { openPicture } from "./picture.js";
import { Viewer } from "./viewer.js";

const fact = ([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, `${value}`));

async function showItem(
  collection,
  { spot, light },
  { holder, caption, fault, retry, turn, signal },
) {
  const failed = (error, again = retry) =>
    fill(
      fault,
      sentence(error.message),
      " ",
      button("Try again", () => again(fill(fault))),
    );
  let viewer;
  try {
    viewer = new Viewer(await openPicture(collection, spot, signal), signal, spot.box);
    fill(holder, viewer.element);
    caption.append(pager(viewer.picture, turn) ?? "");
    await light(viewer, signal, failed);
  } catch (error) {
    if (signal.aborted) return;
    if (viewer) failed(error);
    else fill(holder, failure("That picture could not be opened", error, retry));
  }
}

/** `lit` labels the switch for the lights. Resolves, on closing, to the item shown last. */
export async function enlarge(collection, items, { first, beside, lit, signal }) {
  const nextItem = latest(signal);
  const [figure, footer, position] = [h("figure"), h("footer"), h("span", { role: "status" })];
  let at;

  function show(index, page) {
    at = index;
    const item = items.item(at, page);
    const [holder, fault] = [h("div.holder"), h("p.fault", { role: "alert" })];
    const caption = h("figcaption", {}, h("span.label", {}, item.label), pathLabel(item.spot.key));
    fill(figure, caption, holder);
    fill(position, `${number(at + 1)} of ${number(items.count())}${items.hasMore() ? "+" : ""}`);
    const facts = h("div.facts", {}, h("dl", {}, item.facts.map(fact)), fault);
    fill(footer, facts, h("div.tools", {}, item.actions));
    showItem(collection, item, {
      holder,
      caption,
      fault,
      retry: () => show(at, page),
      turn: (other) => show(at, other),
      signal: nextItem(),
    });
  }

  const step = (by) =>
    reporting(async () => {
      const wanted = at + by;
      if (wanted === items.count() && items.hasMore()) await items.more();
      if (dialog.open && wanted >= 0 && wanted < items.count()) show(wanted);
    });
  const steps = [
    iconButton("left", "Previous picture", step(-1)),
    position,
    iconButton("right", "Next picture", step(1)),
  ];
  const close = iconButton("close", "Close", () => dialog.close());
  close.autofocus = true;
  const children = [
    h("header", {}, h("div.steps", {}, steps), lit && lamp(lit), close),
    h("div.pair", {}, beside, figure),
    footer,
  ];
  const dialog = modal("large", "Large view", children, signal);
  dialog.addEventListener("keydown", ({ key, target }) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (by && !target.closest(".viewer, .pager")) step(by)();
  });
  show(first);
  await asStep(dialog);
  nextItem();
  return at;
}
