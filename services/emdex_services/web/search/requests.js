// One query as requests: for its hits, and for where in a hit its parts lie.

import { call, FILE, inCollection } from "../api.js";
import { method } from "../methods.js";
import { toWhere } from "./filters.js";

export const PAGE = 24;

export const methodOf = (collection, options) =>
  method(options.method || collection.indexed_methods[0]);

export class Search {
  #matching;

  constructor(collection, picture, { parts, options }) {
    Object.assign(this, { collection, picture, options });
    this.method = methodOf(collection, options);
    const { clusters, colour, name } = this.method;
    this.parts = clusters ? parts : [{ ...parts.at(-1), share: 1 }];
    // All of a whole picture goes to all of a hit, which leaves nothing to point at.
    this.lights = clusters && this.parts.some((part) => part.box || part.share < 1);
    this.#matching = {
      method: name,
      colour: colour ? options.colour : 1,
      any_rotation: clusters && options.any_rotation,
      any_scale: clusters && options.any_scale,
      any_camera: clusters && options.any_camera,
    };
  }

  async hits(offset, signal) {
    const { prefix, where, group_by } = this.options;
    const { parts, file } = await this.#wanted(signal, false);
    const body = {
      ...this.#matching,
      parts: parts.map((part, at) => ({ ...part, fraction: this.parts[at].share })),
      k: PAGE,
      offset,
      prefix,
      where: toWhere(where),
      group_by: group_by || null,
    };
    return (await this.#post("/search", { body, file, signal })).hits;
  }

  async explain(hit, signal) {
    const { parts, file } = await this.#wanted(signal, true);
    const body = {
      ...this.#matching,
      key: hit.key,
      parts: parts.map((part, at) => ({ ...part, fraction: this.parts[at].share })),
    };
    return this.#post("/explain", { body, file, signal });
  }

  #post(operation, options) {
    return call("POST", inCollection(this.collection.name, operation), options);
  }

  /** The parts in their cheapest form. `roughly` lets the preview stand in for a large file. */
  async #wanted(signal, roughly) {
    const { key, file, blob, shrink } = this.picture;

    if (key) return { parts: this.parts.map(({ box }) => ({ key, box })) };
    if (!this.#matching.any_scale) {
      const signatures = await Promise.all(
        this.parts.map(({ box }) => this.#signature(box, signal)),
      );
      return { parts: signatures.map((signature) => ({ signature })) };
    }
    // Under a fixed reduction, a smaller copy would show its texture at another size.
    if (!roughly || shrink === 1 || this.collection.settings.reduction) {
      return { parts: this.parts.map(({ box }) => ({ image: FILE, box })), file };
    }
    return {
      parts: this.parts.map(({ box }) => ({ image: FILE, box: box && this.#shrunk(box) })),
      file: blob,
    };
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
      const body = { method: this.method.name, part: { image: FILE, box } };
      signatures.set(name, await this.#post("/describe", { body, file, signal }));
    }
    return signatures.get(name);
  }
}
