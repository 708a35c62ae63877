// Tables to download, written as the command line writes them.

import { h } from "./dom.js";

// What a spreadsheet would run as a formula.
const FORMULA = /^'*(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])/;
const NEGATIVE = /^-\d+(\.\d+)?$/;

function cell(value) {
  if (typeof value === "number") return value;
  const text = `${value ?? ""}`;
  const guard = FORMULA.test(text) && !NEGATIVE.test(text) ? "'" : "";
  return `"${guard}${text.replaceAll('"', '""')}"`;
}

export const csvText = (rows) => rows.map((row) => `${row.map(cell).join(",")}\r\n`).join("");

/** Without the byte-order mark, Excel would assume the local code page. */
export function downloadCsv(name, rows) {
  const href = URL.createObjectURL(new Blob(["\ufeff", csvText(rows)], { type: "text/csv" }));
  h("a", { href, download: `${name}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
