// The options that every view takes: how to match and where to look, in the address and in requests.

import { method } from "../methods.js";
import { toWhere } from "./filters.js";

export const SWITCHES = ["phone_photo", "any_rotation", "any_scale", "any_camera"];
export const DEFAULTS = {
  method: "",
  colour: 1,
  phone_photo: false,
  any_rotation: false,
  any_scale: false,
  any_camera: false,
  prefix: "",
  where: [],
  group_by: "",
  places: "",
};

/** A filter is `{ field, test, value }`, in the address as three parameters. */
function readFilters(params) {
  const [tests, values] = [params.getAll("test"), params.getAll("value")];
  return params
    .getAll("field")
    .map((field, at) => ({ field, test: tests[at] ?? "is", value: values[at] ?? "" }));
}

export const readPage = (params) => Math.max(0, Number.parseInt(params.get("page"), 10) || 0);

export function readChoices(params) {
  const options = { ...DEFAULTS, where: readFilters(params) };
  for (const name of ["method", "prefix", "group_by", "places"])
    options[name] = params.get(name) ?? "";
  for (const name of SWITCHES) options[name] = params.get(name) === "true";
  const colour = Number.parseFloat(params.get("colour"));
  if (colour >= 0) options.colour = colour;
  return options;
}

/** Parameters with the `fields` that have a value, and the options that are not the usual ones. */
export function withChoices(fields, { where, ...options }) {
  const pairs = Array.isArray(fields) ? fields : Object.entries(fields);
  const params = new URLSearchParams(pairs.filter(([, value]) => value));
  for (const [name, value] of Object.entries(options)) {
    if (value !== DEFAULTS[name]) params.set(name, value);
  }
  for (const filter of where) {
    for (const name of ["field", "test", "value"]) params.append(name, filter[name]);
  }
  return params;
}

/** The collection's methods, or only those that can learn a material. */
export const methodsOf = (collection, teaching) =>
  collection.indexed_methods.map(method).filter(({ clusters }) => clusters || !teaching);

export function methodOf(collection, options, teaching) {
  const chosen = options.method && method(options.method);
  return chosen && (chosen.clusters || !teaching) ? chosen : methodsOf(collection, teaching)[0];
}

/** The fields of a request that say how to compare, without those that the method lacks. */
export function matching({ name, clusters, colour }, options) {
  const switches = SWITCHES.map((each) => [each, clusters && options[each]]);
  return { method: name, colour: colour ? options.colour : 1, ...Object.fromEntries(switches) };
}

/** The fields of a request that say where to look. */
export const scope = ({ prefix, where }) => ({ prefix, where: toWhere(where) });

/** The most hits from one file. In a collection of a few slides, one each would be too few. */
export const placesOf = ({ settings }, { places }) => places || (settings.tile ? "10" : "1");
