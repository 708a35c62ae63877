// A scale bar.

import { fill, h, setVars } from "../dom.js";
import { number } from "../words.js";

const LONGEST_ON_SCREEN = 130;
const UNITS = [
  ["km", 1e3],
  ["m", 1],
  ["mm", 1e-3],
  ["µm", 1e-6],
  ["nm", 1e-9],
];

/** `{ element, show(zoom) }`, in pixels if the picture states no `pixelSize` in metres. */
export function scaleBar(pixelSize) {
  const element = h("div.scale");
  const show = (zoom) => {
    const perScreenPixel = (pixelSize ?? 1) / 2 ** zoom;
    const longest = LONGEST_ON_SCREEN * perScreenPixel;
    const power = 10 ** Math.floor(Math.log10(longest));
    const length = power * ([5, 2].find((digit) => digit * power <= longest) ?? 1);
    const fitting = UNITS.find(([, size]) => length > 0.99 * size) ?? UNITS.at(-1);
    const [unit, size] = pixelSize ? fitting : ["px", 1];
    setVars(element, { length: `${length / perScreenPixel}px` });
    fill(element, `${number(length / size)} ${unit}`);
  };
  return { element, show };
}
