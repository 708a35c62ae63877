// Picking a folder of the computer that the server runs on.

import { call } from "../api.js";
import { field, iconButton } from "../controls.js";
import { debounced, fill, h, latest } from "../dom.js";
import { icon } from "../icons.js";
import { count, sentence } from "../words.js";

/** `{ element, source() }`. `chosen` is told the name of each folder that is opened. */
export function folderPicker(chosen, signal) {
  const [input, list] = [h("input", { required: true, spellcheck: "false" }), h("ul.folders")];
  const summary = h("small", { role: "status" });
  const nextFolder = latest(signal);
  let parent = null;

  async function open(path, typed) {
    const during = nextFolder();
    if (!typed && path) input.value = path;
    try {
      const folder = await call("GET", "folders", { query: { path }, signal: during });
      const hadFocus = list.contains(document.activeElement);
      const entry = (below) => {
        const attributes = { type: "button", onclick: () => open(below.path) };
        return h("li", {}, h("button.button.quiet", attributes, icon("folder"), below.name));
      };
      if (!typed) input.value = folder.path;
      input.scrollLeft = typed ? input.scrollLeft : input.scrollWidth;
      parent = folder.parent;
      fill(list, folder.folders.map(entry));
      const held = `${count(folder.files, "file")} and ${count(folder.folders.length, "folder")}`;
      fill(summary, `It holds ${held}. Pictures at any depth are indexed.`);
      if (hadFocus) (list.querySelector("button") ?? up).focus();
      chosen(folder.name);
    } catch (error) {
      if (during.aborted) return;
      fill(list);
      fill(summary, sentence(error.message));
    }
    up.disabled = !parent;
  }

  const up = iconButton("up", "Up one folder", () => open(parent));
  const look = debounced(() => input.value.trim() && open(input.value.trim(), true), 300);
  input.addEventListener("input", () => look(nextFolder()));
  open(null);
  const element = h(
    "div.picker",
    {},
    h("div.inline", {}, field("Folder", input), up),
    list,
    summary,
  );
  return { element, source: () => input.value.trim() };
}
