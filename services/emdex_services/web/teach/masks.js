// Masks as outlines: where a material is more likely than not, and where a mark lies.

import { callForPicture, inCollection } from "../api.js";
import { debounced, latest } from "../dom.js";
import { centre } from "../pictures/boxes.js";
import { contours } from "../pictures/contours.js";
import { overlay } from "../pictures/lights.js";
import { percent } from "../words.js";

const CELLS_ON_A_TILE = 12_000;
const CELLS_IN_A_VIEWER = 100_000;
const MASKED_SIDE = 1536; // working pixels of a slide, of which a mask takes well under a second
const MOVED_MILLISECONDS = 250;
const marked = new WeakMap();

/** A grey picture as rows of at most about `cells` values, from 0 to 255. */
async function levels(blob, cells) {
  const bitmap = await createImageBitmap(blob);
  const shrink = Math.min(1, Math.sqrt(cells / bitmap.width / bitmap.height));
  const [columns, rows] = [bitmap.width, bitmap.height].map((side) => Math.ceil(side * shrink));
  const context = new OffscreenCanvas(columns, rows).getContext("2d", { willReadFrequently: true });
  context.drawImage(bitmap, 0, 0, columns, rows);
  const { data } = context.getImageData(0, 0, columns, rows);
  const grid = Array.from({ length: rows }, () => new Uint8Array(columns));
  for (let at = 0; at < columns * rows; at++)
    grid[Math.floor(at / columns)][at % columns] = data[4 * at];
  return grid;
}

export async function maskOverlay({ blob }, cells = CELLS_ON_A_TILE) {
  const grid = await levels(blob, cells);
  const loops = contours(grid, 127.5);
  return overlay(grid, loops, [{ loops, vars: { tint: "var(--material)" } }]);
}

/** Rings around a mark's mask, in pixels of its picture. The engine reads it, whatever its format. */
export async function ringsOfMask(mask, { collection, width, height }) {
  const [path, body] = [inCollection(collection.name, "/preview"), { image: mask, side: 320 }];
  if (!marked.has(mask)) marked.set(mask, await callForPicture("POST", path, { body }));
  const grid = await levels(marked.get(mask).blob, CELLS_IN_A_VIEWER);
  const peak = Math.max(...grid.map((row) => Math.max(...row)));
  const scaled = ([x, y]) => [(x * width) / grid[0].length, (y * height) / grid.length];
  return contours(grid, peak / 2).map((loop) => loop.map(scaled));
}

/** What is on screen, or as much around its middle as can be masked at once. */
function boxToMask(viewer) {
  const [seen, { width, working_width }] = [viewer.visible(), viewer.picture];
  const [x, y] = centre(seen);
  const [w, h] = seen.slice(2).map((side) => Math.min(side, (MASKED_SIDE * width) / working_width));
  return [x - w / 2, y - h / 2, w, h].map((length) => Math.max(0, Math.floor(length)));
}

/** A material's mask over a viewer. The old one stays until the new one has come. */
export class MaskLayer {
  #layer = null;
  #material = null;
  #box = null;

  /** On a slide it follows the view. `told(words)` gets each share, and `failed(error, retry)` faults. */
  constructor(viewer, { told, failed }, signal) {
    Object.assign(this, { viewer, told, failed, nextMask: latest(signal) });
    const moved = () => {
      if (!signal.aborted && `${boxToMask(viewer)}` !== `${this.#box}`) this.show(this.#material);
    };
    if (viewer.picture.tiled) viewer.onMove(debounced(moved, MOVED_MILLISECONDS));
  }

  /** Without a material, the mask goes. */
  async show(material) {
    const [signal, { viewer }] = [this.nextMask(), this];
    const { key, page, tiled } = viewer.picture;
    this.#material = material;
    let layer = null;
    try {
      if (material) {
        await viewer.ready;
        this.#box = tiled ? boxToMask(viewer) : null;
        const mask = await material.mask({ key, page, box: this.#box }, signal);
        const element = await maskOverlay(mask, CELLS_IN_A_VIEWER);
        signal.throwIfAborted();
        layer = viewer.cover(element, mask.box);
        this.told(`${percent(mask.share)} of ${tiled ? "the masked area" : "this picture"}`);
      }
    } catch (error) {
      if (signal.aborted) return;
      this.failed(error, () => this.show(material));
    }
    this.#layer?.remove();
    this.#layer = layer;
  }
}
