// The public HTTP API. URLs are relative, so the page also works below a path prefix.

import { askForKey, storedKey } from "./key.js";

const ROOT = "api/v1/";
const UNREACHABLE =
  "the server does not answer: check that emdex is running and that you are online";
const PROXY_ADVICE = {
  413: "the picture is too large for the proxy in front of it",
  429: "too many requests, try again shortly",
};

export const inCollection = (name, rest = "") => `collections/${encodeURIComponent(name)}${rest}`;

function encoded(body, file) {
  if (!body) return { headers: {} };
  if (!file) return { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const fields = new FormData();
  fields.append("request", JSON.stringify(body));
  fields.append(FILE, file, FILE);
  return { headers: {}, body: fields };
}

async function attempt(verb, path, { query, body, file, signal }, key) {
  const content = encoded(body, file);
  if (key) content.headers.Authorization = `Bearer ${key}`;
  const url = ROOT + path + (query ? `?${new URLSearchParams(query)}` : "");
  try {
    // A cached thumbnail is checked by its ETag: its file may have been indexed again since.
    return await fetch(url, { method: verb, signal, cache: "no-cache", ...content });
  } catch (error) {
    throw signal?.aborted ? error : new Error(UNREACHABLE);
  }
}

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
  const { error } = await response.json().catch(() => ({}));
  const advice = PROXY_ADVICE[response.status] ?? "try again shortly";
  throw new Error(
    error?.message ?? `the server answered with status ${response.status}: ${advice}`,
  );
}

/** Where a body has this in place of a picture, the `file` option is the picture. */
export const FILE = "picture";

/** Options: `query`, `body`, `file` and `signal`. */
export async function call(verb, path, options) {
  return (await send(verb, path, options)).json();
}

/** A thumbnail or preview, with the size of its upright original. */
export async function callForPicture(verb, path, options) {
  const response = await send(verb, path, options);
  const [width, height] = ["Width", "Height"].map((side) =>
    Number(response.headers.get(`Emdex-${side}`)),
  );
  return { blob: await response.blob(), width, height };
}

/** GET `path` until `show` returns true or `signal` aborts. A failed round goes to `failed`. */
export async function poll(path, { milliseconds, signal, show, failed }) {
  while (!signal.aborted) {
    try {
      if (!document.hidden && show(await call("GET", path, { signal }))) return;
    } catch (error) {
      if (!signal.aborted) failed(error);
    }
    await new Promise((wake) => setTimeout(wake, milliseconds));
  }
}
