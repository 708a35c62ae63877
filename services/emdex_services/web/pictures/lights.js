// Overlays: a veil over what did not match, and a line around what did.

import { toggle } from "../controls.js";
import { svg } from "../dom.js";
import { blurred, contours } from "./contours.js";

const SMOOTHING_ROUNDS = 6;
const SPECK = 0.08; // of the longest loop; shorter ones are clutter
const root = document.documentElement;

/** A switch for all overlays on the page, in step with every other such switch. */
export function lamp(label) {
  const onchange = ({ target }) => {
    root.classList.toggle("lights-off", !target.checked);
    for (const input of document.querySelectorAll(".lamp input")) input.checked = target.checked;
  };
  const { element } = toggle(label, { checked: !root.classList.contains("lights-off"), onchange });
  element.classList.add("lamp");
  return element;
}

function path(loops) {
  const point = ([x, y]) => `${x.toFixed(2)} ${y.toFixed(2)}`;
  return loops.map((loop) => `M${loop.map(point).join("L")}Z`).join("");
}

/** Over a grid: all but the loops of `lit` is veiled, and each of `lines` has its `vars`. */
export function overlay(grid, lit, lines) {
  const [columns, rows] = [grid[0].length, grid.length];
  return svg(
    "svg",
    {
      class: "lights",
      viewBox: `0 0 ${columns} ${rows}`,
      preserveAspectRatio: "none",
      "aria-hidden": "true",
    },
    svg("path", { class: "veil", d: `M0 0H${columns}V${rows}H0Z${path(lit)}` }),
    lines.map(({ loops, vars }) => svg("path", { d: path(loops), vars })),
  );
}

/** The smoothed map, scaled so that its densest place is 1. */
function density(map, { step, width, height }) {
  const inside = (index, limit) => Math.min(step, limit - index * step);
  const perPixel = map.map((row, y) =>
    row.map((mass, x) => mass / inside(x, width) / inside(y, height)),
  );
  const smooth = blurred(perPixel, SMOOTHING_ROUNDS);
  const peak = Math.max(...smooth.map((row) => Math.max(...row))) || 1;
  return smooth.map((row) => row.map((value) => value / peak));
}

function outline(grid) {
  const loops = contours(grid, 0.4);
  const longest = Math.max(...loops.map((loop) => loop.length));
  return loops.filter((loop) => loop.length > SPECK * longest);
}

/** An explanation, with `tints` for its parts. */
export function lights(explanation, tints) {
  const grids = explanation.maps.map((map) => density(map, explanation));
  const lit = grids[0].map((row, y) =>
    row.map((_, x) => grids.reduce((sum, grid) => sum + grid[y][x], 0)),
  );
  const lines = grids.map((grid, at) => ({ loops: outline(grid), vars: tints[at] }));
  return overlay(lit, outline(lit), lines);
}
