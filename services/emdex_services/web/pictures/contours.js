// From a grid of values to the outline of its high ground. A grid is an array of rows.

function blurredRows(grid) {
  return grid.map((row) =>
    row.map((value, x) => ((row[x - 1] ?? value) + value + (row[x + 1] ?? value)) / 3),
  );
}

const transposed = (grid) => grid[0].map((_, x) => grid.map((row) => row[x]));

export function blurred(grid, rounds) {
  let result = grid;
  for (let pass = 0; pass < 2 * rounds; pass++) result = transposed(blurredRows(result));
  return result;
}

/**
 * Closed loops of [x, y] around the cells above `level`, by marching squares.
 * Cell (0, 0) spans 0 to 1 each way; beyond the grid all is low.
 */
export function contours(grid, level) {
  const value = ([x, y]) => grid[y]?.[x];
  const high = (cell) => value(cell) > level;
  const crossing = (inside, outside) => {
    const [from, to] = [value(inside), value(outside)];
    const along = to === undefined ? 0.5 : (from - level) / (from - to);
    const point = inside.map((start, axis) => start + 0.5 + (outside[axis] - start) * along);
    return { name: `${inside} ${outside}`, point };
  };

  // Going round a square of four cells, the line joins each way in to the next way out.
  const steps = new Map();
  for (let y = -1; y < grid.length; y++) {
    for (let x = -1; x < grid[0].length; x++) {
      const [a, b] = [grid[y], grid[y + 1]];
      const highs =
        (a?.[x] > level) + (a?.[x + 1] > level) + (b?.[x] > level) + (b?.[x + 1] > level);
      if (highs % 4 === 0) continue;
      const corners = [
        [x, y],
        [x + 1, y],
        [x + 1, y + 1],
        [x, y + 1],
      ];
      const corner = (at) => corners[at % 4];
      for (let at = 0; at < 4; at++) {
        if (high(corner(at)) || !high(corner(at + 1))) continue;
        let last = at + 1;
        while (high(corner(last + 1))) last += 1;
        const { name, point } = crossing(corner(at + 1), corner(at));
        steps.set(name, { point, next: crossing(corner(last), corner(last + 1)).name });
      }
    }
  }

  const loops = [];
  for (const first of steps.keys()) {
    const loop = [];
    for (let name = first; steps.has(name); ) {
      const { point, next } = steps.get(name);
      steps.delete(name);
      loop.push(point);
      name = next;
    }
    loops.push(loop);
  }
  return loops;
}
