// The public HTTP API. URLs are relative, so the page also works below a path prefix.

import { pause } from "./dom.js";
import { askForKey, storedKey } from "./key.js";
import { timed } from "./outage.js";

const ROOT = "api/v1/";
// A connection that died silently would otherwise stop a poll or a lane for good.
const GET_MILLISECONDS = 60_000;
const LONGEST_PAUSE_MILLISECONDS = 30_000;
const UNREACHABLE =
  "the server does not answer: check that emdex is running and that you are online";
const PROXY_ADVICE = {
  413: "the picture is too large for the proxy in front of it",
  429: "too many requests, try again shortly",
};

export const inCollection = (name, rest = "") => `collections/${encodeURIComponent(name)}${rest}`;

/** A body with blobs in it becomes a form, whose JSON names each of them. */
function encoded(body) {
  if (!body) return { headers: {} };
  const [fields, names] = [new FormData(), new Map()];
  const json = JSON.stringify(body, (_, value) => {
    if (!(value instanceof Blob)) return value;
    if (!names.has(value)) {
      names.set(value, `file-${names.size}`);
      fields.append(names.get(value), value, "picture");
    }
    return names.get(value);
  });
  if (!names.size) return { headers: { "Content-Type": "application/json" }, body: json };
  fields.append("request", json);
  return { headers: {}, body: fields };
}

function attempt(verb, path, { query, body, signal }, key) {
  const content = encoded(body);
  if (key) content.headers.Authorization = `Bearer ${key}`;
  const given = Object.entries(query ?? {}).filter(([, value]) => value != null);
  const url = ROOT + path + (query ? `?${new URLSearchParams(given)}` : "");
  return timed(async (stopped) => {
    const ends = [signal, stopped, verb === "GET" && AbortSignal.timeout(GET_MILLISECONDS)];
    const options = { method: verb, signal: AbortSignal.any(ends.filter(Boolean)), ...content };
    try {
      // A cached thumbnail is checked by its ETag: its file may have been indexed again since.
      const response = await fetch(url, { cache: "no-cache", ...options });
      const { ok, status, headers } = response;
      return { ok, status, headers, blob: await response.blob() };
    } catch (error) {
      throw signal?.aborted ? error : new Error(UNREACHABLE);
    }
  });
}

const parsed = async ({ blob }) => JSON.parse(await blob.text());

async function accepts(key) {
  return (await attempt("GET", "access", {}, key)).status !== 401;
}

async function send(verb, path, options = {}) {
  const key = storedKey();
  const response = await attempt(verb, path, options, key);
  if (response.ok) return response;
  if (response.status === 401) {
    if (storedKey() === key) await askForKey(accepts);
    return send(verb, path, options);
  }
  // A proxy in front of the gateway answers in its own words.
  const { error } = await parsed(response).catch(() => ({}));
  const advice = PROXY_ADVICE[response.status] ?? "try again shortly";
  throw new Error(
    error?.message ?? `the server answered with status ${response.status}: ${advice}`,
  );
}

/** Options: `query`, `body` and `signal`. No answer comes once the signal has aborted. */
export async function call(verb, path, options) {
  const reply = await parsed(await send(verb, path, options));
  options?.signal?.throwIfAborted();
  return reply;
}

export const get = (collection, operation, query, signal) =>
  call("GET", inCollection(collection.name, operation), { query, signal });

export const post = (collection, operation, body, signal) =>
  call("POST", inCollection(collection.name, operation), { body, signal });

/** A thumbnail or preview, with the size of its upright original. */
export async function callForPicture(verb, path, options) {
  const { blob, headers } = await send(verb, path, options);
  const [width, height] = ["Width", "Height"].map((side) => Number(headers.get(`Emdex-${side}`)));
  return { blob, width, height };
}

/** Run `round` until it returns true or `signal` aborts. A round's error goes to `failed`. */
export async function repeat(round, { milliseconds, signal, failed }) {
  while (!signal.aborted) {
    try {
      if (!document.hidden && (await round())) return;
    } catch (error) {
      if (!signal.aborted) failed(error);
    }
    await pause(milliseconds);
  }
}

/** GET `path` until `show` returns true. */
export const poll = (path, { show, ...options }) =>
  repeat(async () => show(await call("GET", path, { signal: options.signal })), options);

/** The result of `work`, tried again at ever longer pauses; undefined if `signal` aborts first. */
export async function persist(work, signal, failed) {
  for (let wait = 1000; !signal.aborted; wait = Math.min(2 * wait, LONGEST_PAUSE_MILLISECONDS)) {
    try {
      const result = await work();
      return signal.aborted ? undefined : result;
    } catch (error) {
      if (!signal.aborted) failed(error);
    }
    await pause(wait);
  }
}

/** Bytes as a JSON reply has them: in the base64 that is safe in a URL. */
export function fromBase64(text) {
  const characters = atob(text.replaceAll("-", "+").replaceAll("_", "/"));
  return new Blob([Uint8Array.from(characters, (character) => character.charCodeAt(0))]);
}
