// A brush stroke as a polygon, which suits a picture of any size and every working size.

import { contours } from "../pictures/contours.js";

const CELLS_TO_A_RADIUS = 3;

/** Rings around all that lies within `radius` of a path of points, and inside the picture. */
export function strokeRings(path, radius, { width, height }) {
  const cell = radius / CELLS_TO_A_RADIUS;
  const reach = CELLS_TO_A_RADIUS + 2;
  const corner = [0, 1].map((axis) => Math.min(...path.map((point) => point[axis])) - reach * cell);
  const points = path.map((point) => point.map((value, axis) => (value - corner[axis]) / cell));
  const [columns, rows] = [0, 1].map(
    (axis) => Math.ceil(Math.max(...points.map((point) => point[axis]))) + reach + 1,
  );
  // How far inside the stroke each cell's middle lies, from discs stamped along it.
  const depth = Array.from({ length: rows }, () => new Float32Array(columns).fill(-reach));
  const stamp = (x, y) => {
    for (let row = Math.ceil(y - reach); row < y + reach; row++)
      for (let column = Math.ceil(x - reach); column < x + reach; column++) {
        if (!(depth[row]?.[column] < CELLS_TO_A_RADIUS)) continue;
        const inside = CELLS_TO_A_RADIUS - Math.hypot(column + 0.5 - x, row + 0.5 - y);
        depth[row][column] = Math.max(depth[row][column], inside);
      }
  };
  points.forEach(([x, y], at) => {
    const [fromX, fromY] = points[at - 1] ?? [x, y];
    const steps = Math.max(1, Math.ceil(Math.hypot(x - fromX, y - fromY)));
    for (let step = 1; step <= steps; step++)
      stamp(fromX + ((x - fromX) * step) / steps, fromY + ((y - fromY) * step) / steps);
  });
  const inPicture = (point) =>
    [width, height].map((limit, axis) => {
      const value = Math.min(Math.max(corner[axis] + point[axis] * cell, 0), limit);
      return Math.round(value * 10) / 10;
    });
  return contours(depth, 0).map((loop) => loop.map(inPicture));
}
