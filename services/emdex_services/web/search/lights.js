// An explanation as an overlay: a veil over what did not match, and a line around each part.

import { svg } from "../dom.js";
import { blurred, contours } from "./contours.js";
import { tint } from "./query.js";

const SMOOTHING_ROUNDS = 6;
const SPECK = 0.08; // of the longest loop; shorter ones are clutter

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
  const point = ([x, y]) => `${x.toFixed(2)} ${y.toFixed(2)}`;
  const loops = contours(grid, 0.4);
  const longest = Math.max(...loops.map((loop) => loop.length));
  return loops
    .filter((loop) => loop.length > SPECK * longest)
    .map((loop) => `M${loop.map(point).join("L")}Z`)
    .join("");
}

export function lights(explanation, parts) {
  const grids = explanation.maps.map((map) => density(map, explanation));

  const lit = grids[0].map((row, y) =>
    row.map((_, x) => grids.reduce((sum, grid) => sum + grid[y][x], 0)),
  );
  const [columns, rows] = [lit[0].length, lit.length];
  const line = (grid, at) =>
    svg("path", {
      d: outline(grid),
      vars: tint(parts[at]),
    });
  return svg(
    "svg",
    {
      class: "lights",
      viewBox: `0 0 ${columns} ${rows}`,
      preserveAspectRatio: "none",
      "aria-hidden": "true",
    },
    svg("path", { class: "veil", d: `M0 0H${columns}V${rows}H0Z${outline(lit)}` }),
    grids.map(line),
  );
}
