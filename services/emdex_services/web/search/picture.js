// The picture that a query points at: `{ name, blob, width, height }`, with a `key` or a `file`.
// The blob is the engine's own rendering, so HEIC and 16-bit files show as they are searched.

import { callForPicture, FILE, inCollection } from "../api.js";
import { LARGE, thumbnail } from "../thumbnails.js";

const LARGEST_PREVIEW = 2048;
const uploads = new Map();

/** Keep a file for as long as the page is open, under a name that an address can hold. */
export function keepUpload(file) {
  const name = Math.random().toString(36).slice(2, 10);
  uploads.set(name, file);
  return name;
}

export const isKept = (upload) => uploads.has(upload);

export async function openPicture(collection, { key, upload }, signal) {
  if (key) return { name: key, key, ...(await thumbnail(collection, key, signal, LARGE)) };
  const file = uploads.get(upload);
  // Sending a dropped folder would fail just as a lost connection does.
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      throw new Error(`“${file.name}” is a folder, or can no longer be read`);
    });
  const side = Math.min(Math.max(LARGE, collection.settings.longest_side ?? 0), LARGEST_PREVIEW);
  const path = inCollection(collection.name, "/preview");
  const preview = await callForPicture("POST", path, { body: { image: FILE, side }, file, signal });
  return {
    name: file.name,
    file,
    ...preview,
    shrink: Math.min(1, side / Math.max(preview.width, preview.height)),
    signatures: new Map(),
  };
}
