// How shares are spread, as bars from 0 to just past the greatest.

import { h } from "../dom.js";
import { count, number, percent } from "../words.js";

const BINS = 20;
const TOPS = [0.1, 0.2, 0.4, 0.6, 0.8, 1];

/** `{ top, counts }`: each of the equal bins holds its lower end, and the last its upper too. */
export function binned(shares) {
  const greatest = shares.reduce((most, share) => Math.max(most, share), 0);
  const top = TOPS.find((each) => each >= greatest) ?? 1;
  const counts = Array(BINS).fill(0);
  for (const share of shares) counts[Math.min(Math.floor((share / top) * BINS), BINS - 1)] += 1;
  return { top, counts };
}

/** `noun` is what has a share. */
export function histogram(shares, noun) {
  const { top, counts } = binned(shares);
  const edge = (at) => percent((at * top) / BINS, top === TOPS[0] ? 1 : 0);
  const tallest = Math.max(...counts);
  const bar = (held, at) => {
    const words = `${edge(at)} to ${edge(at + 1)}: ${count(held, noun)}`;
    const attributes = { title: words, "aria-label": words, vars: { filled: held / tallest } };
    return h("li", attributes, h("span", {}, held > 0 && held < 1000 && number(held)));
  };
  const ticks = [0, 1, 2, 3, 4].map((quarter) => h("span", {}, edge((quarter * BINS) / 4)));
  return h(
    "figure.histogram",
    {},
    h("ol", { "aria-label": "Histogram of shares" }, counts.map(bar)),
    h("div.axis", { "aria-hidden": "true" }, ticks),
  );
}
