// Building elements. Strings always become text, never markup.

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "vars") setVars(element, value);
    else if (value !== false && value != null)
      element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

/** `h("p.note", { onclick, vars: { x: 1 } }, "text")`: a tag with classes, attributes, children. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  return build(element, attributes, children);
}

export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Replace the children. Arrays are flattened and false values left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export function setVars(element, vars) {
  for (const [name, value] of Object.entries(vars)) element.style.setProperty(`--${name}`, value);
}

/** A function that aborts the signal it gave last, and gives a new one that ends with `outer`. */
export function latest(outer) {
  let current;
  outer.addEventListener("abort", () => current?.abort());
  return () => {
    current?.abort();
    current = new AbortController();
    if (outer.aborted) current.abort();
    return current.signal;
  };
}

export function debounced(action, milliseconds) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}

export const pause = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

/** A link whose address is made on use, so that it carries the state of that moment. */
export function liveLink(selector, href, attributes, ...children) {
  const relink = () => link.setAttribute("href", href());
  const events = { onfocus: relink, onpointerdown: relink, onclick: relink };
  const link = h(selector, { ...attributes, ...events, href: href() }, children);
  return link;
}
