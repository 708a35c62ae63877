// Stored pictures as blobs: an <img> cannot send the key. The browser's HTTP cache lies behind.

import { call, callForPicture, inCollection } from "./api.js";
import { fill, h } from "./dom.js";
import { thumbnailLane } from "./lanes.js";

const SMALL = 480;
export const LARGE = 1280;
const KEPT = 800;
const SAMPLED = 8;
const recent = new Map();

const nameOf = (collection, key, side) =>
  JSON.stringify([collection.name, collection.version, key, side]);

function remember(name, picture) {
  recent.delete(name);
  recent.set(name, picture);
  if (recent.size > KEPT) recent.delete(recent.keys().next().value);
  return picture;
}

/** `{ blob, width, height }`. Small ones wait their turn; large ones are what the user awaits. */
export async function thumbnail(collection, key, signal, side = SMALL) {
  const name = nameOf(collection, key, side);
  // A request that has started runs on: the server would finish it anyway.
  const load = async () => {
    const path = inCollection(collection.name, "/thumbnail");
    const picture = await callForPicture("GET", path, { query: { key, side } });
    return side === SMALL ? remember(name, picture) : picture;
  };
  if (recent.has(name)) return remember(name, recent.get(name));
  return side === SMALL ? thumbnailLane.run(load, signal) : load();
}

/** An element of the picture's own shape, for overlays to fill. */
export function frame({ blob, width, height }, alt = "") {
  const image = h("img", { src: URL.createObjectURL(blob), alt, draggable: "false" });
  image.onload = image.onerror = () => URL.revokeObjectURL(image.src);
  return h("div.frame", { vars: { aspect: width / height } }, image);
}

/** Put a stored picture in `mount`, or say there why not. Resolves to its frame if it came. */
export async function showThumbnail(mount, collection, key, signal) {
  try {
    const shown = frame(await thumbnail(collection, key, signal));
    fill(mount, shown);
    return shown;
  } catch (error) {
    if (!signal.aborted) fill(mount, h("small", { title: error.message }, "Cannot be shown"));
    return null;
  }
}

/** A few keys from the middle of a collection, where oddly named files are rarest. */
export async function sampleKeys(collection, signal) {
  const query = { offset: Math.max(0, collection.images - SAMPLED) >> 1, limit: SAMPLED };
  const { images } = await call("GET", inCollection(collection.name, "/images"), { query, signal });
  return images.map(({ key }) => key);
}

/** Width over height of a typical picture, within what suits a grid's cell. */
export async function typicalShape(collection, signal) {
  const keys = await sampleKeys(collection, signal);
  const pictures = await Promise.all(keys.map((key) => thumbnail(collection, key, signal)));
  const shapes = pictures.map(({ width, height }) => width / height).sort((a, b) => a - b);
  return Math.min(Math.max(shapes[shapes.length >> 1] ?? 1, 3 / 4), 4 / 3);
}
