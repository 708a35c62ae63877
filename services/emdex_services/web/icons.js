import { svg } from "./dom.js";

const PATHS = {
  box: "M3 7V3h4m6 0h4v4m0 6v4h-4m-6 0H3v-4m7-6v6m-3-3h6",
  brush: "M17 3 9.5 10.5M9.5 10.5c-3-1-4.5 1-4.5 3 0 1.5-1 2.5-2 3 4 1 8 0 7.5-5z",
  close: "m5 5 10 10M15 5 5 15",
  download: "M10 3v10m-4-4 4 4 4-4M4 17h12",
  enlarge: "M12 3h5v5m0-5-5 5M8 17H3v-5m0 5 5-5",
  folder: "M3 5h5l2 2h7v9H3z",
  key: "M9.5 10.5 17 3m-3 3 2.5 2.5M10.5 13a3.5 3.5 0 1 1-7 0 3.5 3.5 0 0 1 7 0",
  left: "m12 4-6 6 6 6",
  link: "m8 12 4-4M9 5.5l1-1a3.9 3.9 0 0 1 5.5 5.5l-1 1M11 14.5l-1 1A3.9 3.9 0 0 1 4.5 10l1-1",
  minus: "M4 10h12",
  move: "M10 3v14M3 10h14M8 5l2-2 2 2m-4 10 2 2 2-2M5 8l-2 2 2 2m10-4 2 2-2 2",
  picture: "M3 4h14v12H3zm0 9 4-4 4 4 2-2 4 4m-4-7.5h.01",
  plus: "M10 4v12m-6-6h12",
  redo: "m13 4 4 4-4 4m4-4H8a4 4 0 0 0 0 8h3",
  right: "m8 4 6 6-6 6",
  search: "m13 13 4 4m-2.5-8.25a5.75 5.75 0 1 1-11.5 0 5.75 5.75 0 0 1 11.5 0",
  theme: "M10 3a7 7 0 1 0 0 14 7 7 0 0 0 0-14v14m0-11h5.5M10 8.7h6.8M10 11.3h6.8M10 14h5.5",
  up: "M10 16V4M5 9l5-5 5 5",
  undo: "M7 4 3 8l4 4M3 8h9a4 4 0 0 1 0 8H9",
};

export function icon(name) {
  const attributes = { class: "icon", viewBox: "0 0 20 20", "aria-hidden": "true" };
  return svg("svg", attributes, svg("path", { d: PATHS[name] }));
}
