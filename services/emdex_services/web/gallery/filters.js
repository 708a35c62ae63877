// Filters on metadata: rows of `{ field, test, value }`, and the API's `where` that they make.

import { get } from "../api.js";
import { button, iconButton, select } from "../controls.js";
import { debounced, fill, h } from "../dom.js";
import { count } from "../words.js";

const TESTS = { is: "is", any: "is one of", not: "is not", min: "is at least", max: "is at most" };
const OFFERED = 50;

/** Values go as typed: the engine reads them by the field's type. */
function condition(field, rows) {
  const typed = (wanted) =>
    rows.filter(({ test }) => test === wanted).map(({ value }) => value.trim());
  const [is, any, not, min, max] = Object.keys(TESTS).map(typed);
  if (is.length === rows.length) return is;
  if (is.length || min.length > 1 || max.length > 1)
    throw new Error(
      `the filters on ${field} clash: “is” goes only with “is”, and a range has one of each end`,
    );
  return { min: min[0], max: max[0], ...(any.length && { any }), ...(not.length && { not }) };
}

export const inUse = (rows) => rows.filter(({ value }) => value.trim());

export function toWhere(rows) {
  const byField = Map.groupBy(inUse(rows), ({ field }) => field);
  return Object.fromEntries([...byField].map(([field, own]) => [field, condition(field, own)]));
}

/** Fill a datalist with a field's commonest values that have the typed text in them. */
async function offerValues(list, collection, { field, value }) {
  const query = { field, matching: value.trim() || null, limit: OFFERED };
  // Typing works without them, and the search reports a server that fails.
  const { values } = await get(collection, "/values", query).catch(() => ({ values: [] }));
  fill(
    list,
    values.map((each) =>
      h("option", {
        value: `${each.value}`,
        label: `${each.value} · ${count(each.images, "picture")}`,
      }),
    ),
  );
}

/** `{ element, add() }`. `change` gets the rows as they are edited. */
export function filterEditor(collection, initial, change) {
  const { fields } = collection;
  const list = h("div.filters");
  const read = (row) =>
    Object.fromEntries([...row.querySelectorAll("[name]")].map((c) => [c.name, c.value]));
  const changed = () => change([...list.children].map(read));
  const append = ({ field, test, value }) => {
    const remove = () => {
      row.remove();
      more.focus();
      changed();
    };
    const names = [...new Set([...fields, field])].map((name) => [name, name]);
    const values = h("datalist", { id: `values-${Math.random()}` });
    const offer = debounced(() => offerValues(values, collection, read(row)), 120);
    const hint = () => {
      input.placeholder = read(row).test === "any" ? "red, blue" : "value";
    };
    const input = h("input", { name: "value", value, list: values.id, "aria-label": "Value" });
    const row = h(
      "div.filter",
      { oninput: () => offer(changed()), onchange: hint, onfocusin: offer },
      select(names, field, { name: "field", "aria-label": "Field" }),
      select(Object.entries(TESTS), test, { name: "test", "aria-label": "Test" }),
      iconButton("close", "Remove this filter", remove),
      input,
      values,
    );
    list.append(row);
    hint();
    return row;
  };
  const add = () => append({ field: fields[0], test: "is", value: "" }).firstChild.focus();
  const more = button("Add a filter", add, { kind: "quiet", symbol: "plus" });
  initial.forEach(append);
  return { element: h("div", {}, list, fields.length > 0 && more), add };
}
