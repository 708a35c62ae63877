// The API key: kept for this tab, or for this browser if the user says so.

import { field, form, modal, submitButton, toggle } from "./controls.js";
import { h } from "./dom.js";

const NAME = "emdex.key";
// A header cannot carry other characters, so no key has them.
const SENDABLE = /^[ -~]+$/;
let asking = null;

export const storedKey = () => sessionStorage.getItem(NAME) ?? localStorage.getItem(NAME);

export function forgetKey() {
  sessionStorage.removeItem(NAME);
  localStorage.removeItem(NAME);
}

/** Takes the token out of the address that the gateway printed, and keeps it for every tab. */
export function adoptToken() {
  const url = new URL(location.href);
  const token = url.searchParams.get("token");
  if (token === null) return;
  url.searchParams.delete("token");
  history.replaceState(null, "", url);
  if (!SENDABLE.test(token)) return;
  forgetKey();
  localStorage.setItem(NAME, token);
}

function dialogFor(accepts, done) {
  const input = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const remember = toggle("Remember it on this device");
  const submit = async () => {
    const key = input.value.trim();
    if (!SENDABLE.test(key) || !(await accepts(key))) {
      input.select();
      throw new Error("that key was not accepted: check it and try again");
    }
    forgetKey();
    (remember.input.checked ? localStorage : sessionStorage).setItem(NAME, key);
    dialog.close();
  };
  const dialog = modal("sheet", "Enter the key", [
    h("h2", {}, "Enter the key"),
    h("p", {}, "These collections are private. Whoever runs this server can give you a key."),
    h("p", {}, "If that is you, open the address that it printed, or enter its token here."),
    form(
      submit,
      field("API key", input),
      remember.element,
      h("div.actions", {}, submitButton("Unlock")),
    ),
  ]);
  dialog.setAttribute("closedby", "none");
  // Another tab may be given the key, or the token of a gateway that has started again.
  const given = ({ key, newValue }) => {
    if (key !== NAME || !newValue) return;
    sessionStorage.removeItem(NAME);
    dialog.close();
  };
  addEventListener("storage", given);
  dialog.addEventListener("close", () => done(removeEventListener("storage", given)));
}

/** Stores a key that `accepts` approves, and resolves on closing. All callers share one dialog. */
export function askForKey(accepts) {
  asking ??= new Promise((done) => dialogFor(accepts, done)).then(() => {
    asking = null;
  });
  return asking;
}
