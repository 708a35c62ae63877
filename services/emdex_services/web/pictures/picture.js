// A picture to look at: `{ name, blob, width, height, shrink }`. It is an `upload` with its `file`,
// or a `page` of a stored `key`, with what the server says of that page and the number of `pages`.
// The blob is the engine's own rendering, so HEIC and 16-bit files show as they are searched.

import { callForPicture, get, inCollection } from "../api.js";
import { LARGE, SMALL, thumbnail } from "./thumbnails.js";

const LARGEST_PREVIEW = 2048;
const uploads = new Map();

export const LOST_UPLOAD = "an uploaded picture lasts only while the page is open: choose it again";

/** Keep a file for as long as the page is open, under a name that an address can hold. */
export function keepUpload(file, name = file.name) {
  const upload = Math.random().toString(36).slice(2, 10);
  // A copy, since the browser reads a file anew for each request and fails if it has moved.
  const copy = new Response(file.stream()).blob().catch(() => null);
  uploads.set(upload, { name, copy, previews: new Map() });
  return upload;
}

export const isKept = (upload) => uploads.has(upload);

export async function uploadedFile(upload) {
  const { name, copy } = uploads.get(upload);
  if (!(await copy)) throw new Error(`“${name}” is a folder, or can no longer be read`);
  return copy;
}

const shrinkTo = (side, { width, height }) => Math.min(1, side / Math.max(width, height));

async function storedPicture(collection, key, page, signal, side) {
  const shown = await thumbnail(collection, { key, page }, signal, side);
  return { name: key, collection, key, page, ...shown, shrink: shrinkTo(side, shown) };
}

async function preview(collection, upload, signal) {
  const [file, side] = [await uploadedFile(upload), LARGEST_PREVIEW];
  const path = inCollection(collection.name, "/preview");
  const shown = await callForPicture("POST", path, { body: { image: file, side }, signal });
  const shrink = shrinkTo(side, shown);
  const { name } = uploads.get(upload);
  return { name, collection, upload, file, ...shown, shrink, signatures: new Map() };
}

export async function openPicture(collection, { key, page = 0, upload }, signal) {
  if (key) {
    const [picture, { pages }] = await Promise.all([
      storedPicture(collection, key, page, signal, LARGE),
      get(collection, "/pages", { key }, signal),
    ]);
    return { ...pages[page], ...picture, pages: pages.length };
  }
  const { previews } = uploads.get(upload);
  const kind = JSON.stringify([collection.name, collection.settings, collection.needs_rebuild]);
  if (!previews.has(kind)) previews.set(kind, await preview(collection, upload, signal));
  return previews.get(kind);
}

/** As `openPicture`, but a stored one is only a thumbnail, and waits its turn. */
export const smallPicture = (collection, spot, signal) =>
  spot.key
    ? storedPicture(collection, spot.key, spot.page, signal, SMALL)
    : openPicture(collection, spot, signal);
