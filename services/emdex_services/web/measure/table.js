// Shares as a table, by picture or by the values of a field. A row is `{ name, share }` and more.

import { button } from "../controls.js";
import { h } from "../dom.js";
import { meter, pathLabel } from "../pictures/caption.js";
import { place } from "../route.js";
import { number, percent } from "../words.js";

const PAGE = 100;
const NATURAL = new Intl.Collator(undefined, { numeric: true });
const ORDERS = {
  name: (a, b) => NATURAL.compare(a.name ?? "", b.name ?? ""),
  share: (a, b) => a.share - b.share,
  images: (a, b) => a.images - b.images,
};
export const USUAL_ORDER = "-share";

/** `order` is a column's name, after a minus if it descends. */
function sorted(rows, order) {
  const [column, sign] = order.startsWith("-") ? [order.slice(1), -1] : [order, 1];
  const compare = Object.hasOwn(ORDERS, column) ? ORDERS[column] : ORDERS.share;
  return rows.toSorted((a, b) => sign * compare(a, b));
}

const shareColumn = (title) => ({ title, order: "share", cell: ({ share }) => meter(share, 1) });

/** The `columns` to show, the `rows` in order, and the same as lines of a `csv`. */
export function tabulate({ shares, groups }, field, order) {
  if (!field) {
    const rows = sorted(
      Object.entries(shares).map(([name, share]) => ({ name, share })),
      order,
    );
    return {
      rows,
      columns: [
        { title: "Picture", order: "name", cell: ({ name }) => pathLabel(name) },
        shareColumn("Share"),
      ],
      csv: () => [["key", "share"], ...rows.map(({ name, share }) => [name, share])],
    };
  }
  const rows = sorted(
    groups.map((group) => ({ ...group, name: group.value, share: group.mean })),
    order,
  );
  const interval = ({ low, high }) =>
    low === null ? "" : `${percent(low, 1)} to ${percent(high, 1)}`;
  return {
    rows,
    columns: [
      { title: field, order: "name", cell: ({ name }) => name ?? `No ${field}` },
      { title: "Pictures", order: "images", cell: ({ images }) => number(images) },
      shareColumn("Mean share"),
      { title: "95% interval", cell: interval },
    ],
    csv: () => [
      [field, "images", "mean", "low", "high"],
      ...rows.map(({ name, images, mean, low, high }) => [name, images, mean, low, high]),
    ],
  };
}

/** A click on a heading calls `sort(order)`, and one on a row `open(at)`. */
export function table({ columns, rows }, order, { sort, open }) {
  const heading = ({ title, order: own }) => {
    if (!own) return h("th", { scope: "col" }, title);
    const state = { [own]: "ascending", [`-${own}`]: "descending" }[order];
    const next = state === "ascending" || (!state && own !== "name") ? `-${own}` : own;
    const control = h("button", { type: "button", onclick: () => sort(next) }, title);
    return h("th", { scope: "col", "aria-sort": state }, control);
  };
  const line = (row, at) => {
    const [first, ...others] = columns.map(({ cell }) => cell(row));
    const opens = row.name !== null; // no filter selects the pictures that lack a field
    return h(
      "tr",
      { onclick: () => opens && open(at) },
      h("th", { scope: "row" }, opens ? h("button", { type: "button" }, first) : first),
      others.map((cell) => h("td", {}, cell)),
    );
  };
  const body = h("tbody");
  const extend = (end) => {
    const start = body.childElementCount;
    body.append(...rows.slice(start, end).map((row, at) => line(row, start + at)));
    more.hidden = end >= rows.length;
    place().shown = end;
  };
  const more = button("Show more", () => extend(body.childElementCount + PAGE));
  extend(Math.max(PAGE, place().shown));
  const head = h("thead", {}, h("tr", {}, columns.map(heading)));
  return h("div", {}, h("table.shares-table", {}, head, body), h("div.actions", {}, more));
}
