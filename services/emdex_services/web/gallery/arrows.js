// Arrow keys move the focus through a grid of tiles.

export const columnsOf = (grid) => getComputedStyle(grid).gridTemplateColumns.split(" ").length;

export function walkWithArrows(grid) {
  grid.addEventListener("keydown", (event) => {
    const columns = columnsOf(grid);
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    if (!step || event.altKey || event.metaKey) return;
    const tiles = [...grid.children];
    const next = tiles[tiles.findIndex((tile) => tile.contains(event.target)) + step];
    event.preventDefault();
    next?.querySelector("a, button")?.focus();
  });
  return grid;
}
