// The address holds the view and its state: #/search?collection=rugs&key=a.jpg&box=...

const VIEWS = ["search", "teach", "measure", "collections"];
const places = new Map();

export function currentRoute() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { view: VIEWS.includes(view) ? view : VIEWS[0], params: new URLSearchParams(query) };
}

export function address(view, params = {}) {
  const query = `${new URLSearchParams(params)}`.replace(/%2[CF]/g, decodeURIComponent);
  return `#/${view}${query && "?"}${query}`;
}

/** Go there as a step that Back undoes. */
export function go(view, params) {
  location.hash = address(view, params);
}

/** Record a change that is already on the page, as part of the present step. */
export function amend(view, params) {
  history.replaceState(history.state, "", address(view, params));
}

/** Record a change that is already on the page, as a step of its own. Its list may stay `asItIs`. */
export function record(view, params, asItIs) {
  if (address(view, params) === location.hash) return;
  const before = place();
  history.pushState(null, "", address(view, params));
  if (asItIs) Object.assign(place(), before);
}

/** How far the list of the present step was scrolled and `shown`, for when Back returns to it. */
export function place() {
  if (history.state === null) history.replaceState(Math.random(), "");
  if (!places.has(history.state)) places.set(history.state, { scroll: 0, shown: 0 });
  return places.get(history.state);
}

/** Make an open dialog a step, so that Back closes it. Resolves once that step is left. */
export function asStep(dialog) {
  const { promise, resolve } = Promise.withResolvers();
  let left = false;
  place();
  history.pushState(history.state, "");
  const leave = () => {
    left = true;
    dialog.close();
    resolve();
  };
  addEventListener("popstate", leave, { once: true });
  dialog.addEventListener("close", () => left || history.back());
  // What a link leads to takes the dialog's place, or Back would stop at an empty step.
  dialog.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#/']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    leave();
    location.replace(link.href);
  });
  return promise;
}
