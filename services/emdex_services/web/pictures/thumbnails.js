// Stored pictures as blobs: an <img> cannot send the key. The browser's HTTP cache lies behind.

import { callForPicture, get, inCollection, persist } from "../api.js";
import { fill, h } from "../dom.js";
import { thumbnailLane } from "../lanes.js";

export const SMALL = 512;
export const LARGE = 1600;
const KEPT = 800;
const SAMPLED = 8;
const recent = new Map();

/** Changes with what a collection holds, even if it is deleted and made anew under its name. */
export const edition = ({ name, version, job, last_indexed, settings }) =>
  JSON.stringify([name, version, job, last_indexed, settings.source]);

function remember(name, picture) {
  recent.delete(name);
  recent.set(name, picture);
  if (recent.size > KEPT) recent.delete(recent.keys().next().value);
  return picture;
}

/**
 * `{ blob, box, width, height }` of a page or a box of it; the size is that of the whole page.
 * Small ones wait their turn; large ones are what the user awaits.
 */
export async function thumbnail(collection, { key, page, box }, signal, side = SMALL) {
  const query = { key, page: page || null, box: box?.join(), side };
  const name = edition(collection) + JSON.stringify(query);
  // A request that has started runs on: the server would finish it anyway.
  const load = async () => {
    const path = inCollection(collection.name, "/thumbnail");
    const picture = { box, ...(await callForPicture("GET", path, { query })) };
    return side <= SMALL ? remember(name, picture) : picture;
  };
  if (recent.has(name)) return remember(name, recent.get(name));
  return side <= SMALL ? thumbnailLane.run(load, signal) : load();
}

/** An element of the picture's own shape, for overlays to fill. */
export function frame({ blob, box, width, height }, alt = "") {
  const image = h("img", { src: URL.createObjectURL(blob), alt, draggable: "false" });
  image.onload = image.onerror = () => URL.revokeObjectURL(image.src);
  return h("div.frame", { vars: { aspect: box ? box[2] / box[3] : width / height } }, image);
}

/** Put a stored picture in `mount`, or say there why not yet. Resolves to its frame if it came. */
export async function showThumbnail(mount, collection, spot, signal) {
  const failed = (error) =>
    fill(mount, h("small", { title: error.message }, "Cannot be shown yet"));
  const picture = await persist(() => thumbnail(collection, spot, signal), signal, failed);
  return picture && fill(mount, frame(picture)).firstChild;
}

/** A few keys from the middle of a collection, where oddly named files are rarest. */
export async function sampleKeys(collection, signal) {
  const query = { offset: Math.max(0, collection.images - SAMPLED) >> 1, limit: SAMPLED };
  const { images } = await get(collection, "/images", query, signal);
  return images.map(({ key }) => key);
}

/** Width over height of a typical picture, within what suits a grid's cell. */
export async function typicalShape(collection, signal) {
  if (collection.settings.tile) return 1; // its hits are square places
  const keys = await sampleKeys(collection, signal);
  const pictures = await Promise.all(keys.map((key) => thumbnail(collection, { key }, signal)));
  const shapes = pictures.map(({ width, height }) => width / height).sort((a, b) => a - b);
  return Math.min(Math.max(shapes[shapes.length >> 1] ?? 1, 3 / 4), 4 / 3);
}
