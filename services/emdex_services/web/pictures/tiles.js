// The detail of a stored picture that its preview lacks, as tiles: thumbnails of boxes.

import { persist } from "../api.js";
import { h, setVars } from "../dom.js";
import { frame, SMALL, thumbnail } from "./thumbnails.js";

const LEAST_SIDE = 16;

/** A Leaflet layer for the zooms at which the preview would blur, up to the picture's own pixels. */
export function tileLayer(L, { collection, key, page, width, height, shrink }) {
  const leaving = new WeakMap();
  const layer = L.gridLayer({
    tileSize: SMALL,
    bounds: [
      [0, 0],
      [height, width],
    ],
    minZoom: Math.floor(Math.log2(shrink)) + 1,
    maxNativeZoom: 0,
    updateWhenIdle: false,
    updateWhenZooming: false,
  });
  layer.createTile = ({ x, y, z }, done) => {
    const span = SMALL * 2 ** -z;
    const [left, top] = [x * span, y * span];
    const box = [left, top, Math.min(span, width - left), Math.min(span, height - top)];
    const side = Math.max(LEAST_SIDE, Math.ceil(Math.max(box[2], box[3]) * 2 ** z));
    const [tile, controller] = [h("div.detail"), new AbortController()];
    leaving.set(tile, controller);
    setVars(tile, { w: box[2] / span, h: box[3] / span });
    const load = () => thumbnail(collection, { key, page, box }, controller.signal, side);
    // Meanwhile the preview shows through.
    persist(load, controller.signal, () => {}).then((picture) => {
      if (!picture) return;
      const shown = frame(picture);
      shown.firstChild.addEventListener("load", () => done(null, tile));
      tile.append(shown);
    });
    return tile;
  };
  return layer.on("tileunload", ({ tile }) => leaving.get(tile).abort());
}
