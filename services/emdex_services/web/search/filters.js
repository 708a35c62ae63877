// Filters on metadata: rows of `{ field, test, value }`, and the API's `where` that they make.

import { button, iconButton, select } from "../controls.js";
import { h } from "../dom.js";

const TESTS = { is: "is", any: "is one of", min: "is at least", max: "is at most" };
const isNumber = (text) => /^[-+]?(\d+\.?\d*|\.\d+)$/.test(text);

function choices({ test, value }) {
  return (test === "any" ? value.split(",") : [value]).map((text) => text.trim());
}

/** Values go as typed, so that 007 stays 007. Only the ends of a range may be numbers. */
function condition(field, rows) {
  const ends = rows.filter(({ test }) => test === "min" || test === "max");
  if (!ends.length) return rows.flatMap(choices);
  if (ends.length < rows.length || new Set(ends.map(({ test }) => test)).size < ends.length) {
    throw new Error(
      `the filters on ${field} clash: give it values, or one lower and one upper end`,
    );
  }
  const read = ends.every(({ value }) => isNumber(value.trim())) ? Number : String;
  return Object.fromEntries(ends.map(({ test, value }) => [test, read(value.trim())]));
}

export const inUse = (rows) => rows.filter(({ value }) => value.trim());

export function toWhere(rows) {
  const byField = Map.groupBy(inUse(rows), ({ field }) => field);
  return Object.fromEntries([...byField].map(([field, own]) => [field, condition(field, own)]));
}

export function filterEditor(fields, initial, change) {
  const list = h("div.filters");
  const read = (row) =>
    Object.fromEntries([...row.querySelectorAll("[name]")].map((c) => [c.name, c.value]));
  const changed = () => change([...list.children].map(read));
  const add = ({ field, test, value }) => {
    const remove = () => {
      row.remove();
      more.focus();
      changed();
    };
    const names = [...new Set([...fields, field])].map((name) => [name, name]);
    const hint = () => {
      input.placeholder = read(row).test === "any" ? "red, blue" : "value";
    };
    const input = h("input", { name: "value", value, "aria-label": "Value" });
    const row = h(
      "div.filter",
      { oninput: changed, onchange: hint },
      select(names, field, { name: "field", "aria-label": "Field" }),
      select(Object.entries(TESTS), test, { name: "test", "aria-label": "Test" }),
      input,
      iconButton("close", "Remove this filter", remove),
    );
    list.append(row);
    hint();
    return row;
  };
  const addEmpty = () => add({ field: fields[0], test: "is", value: "" }).firstChild.focus();
  const more = button("Add a filter", addEmpty, { kind: "quiet", symbol: "plus" });
  initial.forEach(add);
  return h("div", {}, list, fields.length > 0 && more);
}
