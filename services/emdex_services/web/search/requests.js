// One query as requests: for its hits, and for where in a hit its parts lie.

import { post } from "../api.js";
import { matching, methodOf, placesOf, scope } from "../gallery/choices.js";

export class Search {
  #matching;
  #explanations = new WeakMap();

  constructor(collection, picture, { parts, options }) {
    Object.assign(this, { collection, picture, options });
    this.method = methodOf(collection, options);
    const { clusters } = this.method;
    this.parts = clusters ? parts : [{ ...parts.at(-1), share: 1 }];
    // All of a whole picture goes to all of a hit, which leaves nothing to point at.
    this.lights = clusters && this.parts.some((part) => part.box || part.share < 1);
    this.#matching = matching(this.method, options);
  }

  async hits(k, signal) {
    const { group_by } = this.options;
    const body = {
      ...this.#matching,
      ...scope(this.options),
      parts: await this.#parts(signal, false),
      k,
      ...(group_by ? { group_by } : { places: placesOf(this.collection, this.options) }),
    };
    return (await post(this.collection, "/search", body, signal)).hits;
  }

  async explain(hit, signal) {
    if (!this.#explanations.has(hit)) {
      const { key, page, box } = hit;
      const body = { ...this.#matching, key, page, box, parts: await this.#parts(signal, true) };
      this.#explanations.set(hit, await post(this.collection, "/explain", body, signal));
    }
    return this.#explanations.get(hit);
  }

  #parts(signal, roughly) {
    const wanted = async ({ box, share }) => ({
      ...(await this.#region(box, signal, roughly)),
      fraction: share,
    });
    return Promise.all(this.parts.map(wanted));
  }

  /** A box in its cheapest form. `roughly` lets the preview stand in for a large file. */
  async #region(box, signal, roughly) {
    const { key, page, file, blob, shrink } = this.picture;
    if (key) return { key, page, box };
    const { any_scale, phone_photo } = this.#matching;
    if (!any_scale && !phone_photo) return { signature: await this.#signature(box, signal) };
    // Where sizes are evidence, a smaller copy would show its texture at another one.
    const { reduction, pixel_size, tile } = this.collection.settings;
    if (!roughly || shrink === 1 || reduction || pixel_size || tile) return { image: file, box };
    return { image: blob, box: box && this.#shrunk(box) };
  }

  /** The box in the preview, whose sides may have been rounded down. */
  #shrunk([x, y, w, h]) {
    const { width, height, shrink } = this.picture;
    const [across, down] = [width, height].map((side) => Math.floor(side * shrink) / side);
    return [x * across, y * down, w * across, h * down];
  }

  /** An upload travels once for each box, however often that box is searched or explained. */
  async #signature(box, signal) {
    const { file, signatures } = this.picture;
    const name = `${this.method.name} ${box}`;
    if (!signatures.has(name)) {
      const body = { method: this.method.name, part: { image: file, box } };
      signatures.set(name, await post(this.collection, "/describe", body, signal));
    }
    return signatures.get(name);
  }
}
