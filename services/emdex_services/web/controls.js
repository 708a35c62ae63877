import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { sentence } from "./words.js";

/** `kind` is "primary", "quiet", "danger", "yes", "no" or "plain". */
export function button(label, onclick, { kind = "plain", symbol } = {}) {
  return h(`button.button.${kind}`, { type: "button", onclick }, symbol && icon(symbol), label);
}

export function iconButton(symbol, label, onclick) {
  const attributes = { type: "button", title: label, "aria-label": label, onclick };
  return h("button.button.quiet.square", attributes, icon(symbol));
}

export function field(label, control, hint) {
  return h("label.field", {}, h("span.label", {}, label), control, hint && h("small", {}, hint));
}

/** `choices` are pairs of a value and its label. */
export function select(choices, chosen, attributes) {
  const option = ([value, label]) => h("option", { value, selected: value === chosen }, label);
  return h("select", attributes, choices.map(option));
}

export function toggle(label, attributes, hint) {
  const input = h("input", { type: "checkbox", ...attributes });
  const words = h("span", {}, label, hint && h("small", {}, hint));
  return { input, element: h("label.toggle", {}, words, input) };
}

/** A form that shows why `submit` failed, and cannot be sent twice at once. */
export function form(submit, ...children) {
  const fault = h("p.fault", { role: "alert" });
  const element = h("form.form", {}, children, fault);
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    fill(fault);
    try {
      await submit();
    } catch (error) {
      fill(fault, sentence(error.message));
    }
    element.ariaBusy = "false";
  });
  return element;
}

export const submitButton = (label, kind = "primary") =>
  h(`button.button.${kind}`, { type: "submit" }, label);

/** Open a modal dialog, which leaves the page when it closes or `signal` aborts. */
export function modal(kind, label, children, signal) {
  const dialog = h(`dialog.${kind}`, { "aria-label": label }, children);
  dialog.addEventListener("close", () => dialog.remove());
  signal?.addEventListener("abort", () => dialog.close());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** A modal form with Cancel and one action. It closes once `submit` succeeds. */
export function ask({ title, action, kind, submit, signal }, ...children) {
  const cancel = button("Cancel", () => dialog.close(), { kind: "quiet" });
  const send = async () => {
    await submit();
    dialog.close();
  };
  const actions = h("div.actions", {}, cancel, submitButton(action, kind));
  const dialog = modal("sheet", title, [h("h2", {}, title), form(send, children, actions)], signal);
}

/** One of a few `choices`, each a value, its label and perhaps an icon. */
export function segments(label, choices, change) {
  const name = `${Math.random()}`;
  const inputs = choices.map(([value]) =>
    h("input.unseen", { type: "radio", name, value, onchange: () => change(value) }),
  );
  const choice = ([value, words, symbol], at) =>
    h("label", { "data-value": value }, inputs[at], symbol && icon(symbol), h("span", {}, words));
  const element = h(
    "div.segments",
    { role: "radiogroup", "aria-label": label },
    choices.map(choice),
  );
  const show = (chosen) => {
    for (const input of inputs) input.checked = input.value === chosen;
  };
  return { element, show };
}

/** A range that a finger changes by a tap or a sideways drag, but not by scrolling over it. */
export function slider(attributes, slide) {
  const input = h("input", { type: "range", ...attributes });
  let touch = null;
  const accept = () => {
    if (!touch || touch.scrolls) return;
    input.value = touch.reached;
    touch = null;
    slide(input.valueAsNumber);
  };
  const handlers = {
    pointerdown: ({ pointerType, clientX, clientY }) => {
      const { value } = input;
      touch = pointerType === "touch" ? { clientX, clientY, value, reached: value } : null;
    },
    pointermove: ({ clientX, clientY }) => {
      if (touch && Math.abs(clientX - touch.clientX) > Math.abs(clientY - touch.clientY) + 8)
        accept();
    },
    pointerup: accept,
    pointercancel: () => {
      if (touch) touch.scrolls = true;
    },
    touchend: () => setTimeout(() => (touch = null)),
    input: () => {
      if (touch) [touch.reached, input.value] = [input.value, touch.value];
      else slide(input.valueAsNumber);
    },
  };
  for (const [type, handle] of Object.entries(handlers)) input.addEventListener(type, handle);
  return input;
}
