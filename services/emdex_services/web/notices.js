// Empty and error states, and passing messages.

import { button } from "./controls.js";
import { h } from "./dom.js";
import { sentence } from "./words.js";

const TOAST_MILLISECONDS = 5000;

export function notice(title, text, ...actions) {
  return h("div.notice", {}, h("h2", {}, title), h("p", {}, text), h("div.actions", {}, actions));
}

export function failure(title, error, retry, ...actions) {
  const element = notice(
    title,
    sentence(error.message),
    retry && button("Try again", retry),
    actions,
  );
  element.classList.add("failed");
  element.setAttribute("role", "alert");
  return element;
}

export function toast(text) {
  document.querySelector(".toast")?.remove();
  const element = h("p.toast", { role: "alert", popover: "manual" }, sentence(text));
  document.body.append(element);
  element.showPopover();
  setTimeout(() => element.remove(), TOAST_MILLISECONDS);
}

/** For a button's action: if it fails, say why. One that the user has moved on from is no failure. */
export const reporting = (action) => () =>
  action().catch((error) => error.name === "AbortError" || toast(error.message));
