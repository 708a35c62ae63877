// A material as requests: to keep it, and for its hits, masks, review and shares.

import { call, fromBase64, get, inCollection, post } from "../api.js";
import { matching, methodOf, placesOf, scope } from "../gallery/choices.js";
import { keepUpload, uploadedFile } from "../pictures/picture.js";

const SUGGESTIONS = 6;

const pathOf = (collection, name) =>
  inCollection(collection.name, `/materials/${encodeURIComponent(name)}`);

/** Marks as the API has them, with each outside picture once. */
async function asData(marks) {
  const uploads = [...new Set(marks.map(({ upload }) => upload).filter(Boolean))];
  const data = ({ yes, upload, ...mark }) => ({
    ...mark,
    picture: upload ? uploads.indexOf(upload) : null,
  });
  const side = (wanted) => marks.filter(({ yes }) => yes === wanted).map(data);
  return {
    yes: side(true),
    no: side(false),
    pictures: await Promise.all(uploads.map(uploadedFile)),
  };
}

export async function savedNames(collection, signal) {
  const { materials } = await get(collection, "/materials", null, signal);
  return materials.map(({ name }) => name);
}

export async function savedMarks(collection, name, signal) {
  const { yes, no, pictures } = await call("GET", pathOf(collection, name), { signal });
  const uploads = pictures.map((text, at) =>
    keepUpload(fromBase64(text), `Kept picture ${at + 1}`),
  );
  const marks = (side, isYes) =>
    side.map(({ image, picture, mask, ...mark }) => ({
      ...mark,
      yes: isYes,
      upload: uploads[picture],
      mask: mask && fromBase64(mask),
    }));
  return [...marks(no, false), ...marks(yes, true)];
}

export async function save(collection, name, marks) {
  await call("PUT", pathOf(collection, name), { body: { material: await asData(marks) } });
}

export const discard = (collection, name) => call("DELETE", pathOf(collection, name));

export class Material {
  #data;
  #matching;

  /** `source` is the name of a saved material, or marks. */
  constructor(collection, source, options) {
    Object.assign(this, { collection, options });
    this.#data = Array.isArray(source) ? asData(source) : source;
    this.#matching = matching(methodOf(collection, options, true), options);
  }

  async #post(operation, fields, signal) {
    const body = { ...this.#matching, ...fields(await this.#data) };
    return post(this.collection, operation, body, signal);
  }

  /** Asked to fill a whole picture, a material ranks pictures by their share of it. */
  async hits(k, signal) {
    const fields = (material) => ({
      parts: [{ material }],
      k,
      coverage: true,
      places: placesOf(this.collection, this.options),
      ...scope(this.options),
    });
    return (await this.#post("/search", fields, signal)).hits;
  }

  /** `{ blob, share, box }` of a stored page, or of a box of it. */
  async mask({ key, page, box }, signal) {
    const { png, ...reply } = await this.#post(
      "/mask",
      (material) => ({ material, key, page, box }),
      signal,
    );
    return { ...reply, blob: fromBase64(png) };
  }

  review(signal, suggestions = SUGGESTIONS) {
    const fields = (material) => ({ material, suggestions, ...scope(this.options) });
    return this.#post("/review", fields, signal);
  }

  /** `{ shares, groups }`, the latter by the field that the options group by. */
  coverage(signal) {
    const group_by = this.options.group_by || null;
    const fields = (material) => ({ part: { material }, group_by, ...scope(this.options) });
    return this.#post("/coverage", fields, signal);
  }
}
