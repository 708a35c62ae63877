// The address holds the view and its state: #/search?collection=rugs&key=a.jpg&box=...

export function currentRoute() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { view: view === "collections" ? view : "search", params: new URLSearchParams(query) };
}

export function address(view, params = {}) {
  const query = `${new URLSearchParams(params)}`.replace(/%2[CF]/g, decodeURIComponent);
  return `#/${view}${query && "?"}${query}`;
}

/** Go there as a step that Back undoes. */
export function go(view, params) {
  location.hash = address(view, params);
}

/** Record a change that is already on the page. */
export function amend(view, params) {
  history.replaceState(null, "", address(view, params));
}
