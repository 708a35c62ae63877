// Making a collection from one of the sources that the server allows.

import { call, inCollection } from "../api.js";
import { ask, button, field, modal, select, toggle } from "../controls.js";
import { h } from "../dom.js";
import { method } from "../methods.js";
import { toast } from "../notices.js";
import { go } from "../route.js";

const TITLE = "New collection";

function explainNoSources(signal) {
  const code = (text) => h("code", {}, text);
  const dialog = modal(
    "sheet",
    TITLE,
    [
      h("h2", {}, "No folder is open to this page"),
      h(
        "p",
        {},
        "Start the server with ",
        code("EMDEX_SOURCES"),
        " set to the folders or buckets that the page may index, or index one from a terminal:",
      ),
      h("pre", {}, code("emdex index rugs photos/")),
      h(
        "div.actions",
        {},
        button("Close", () => dialog.close()),
      ),
    ],
    signal,
  );
}

export function askToCreate({ sources, methods }, signal) {
  if (!sources.length) return explainNoSources(signal);
  const name = h("input", { required: true, maxlength: 100, placeholder: "rugs" });
  const root = select(sources.map((source) => [source, source]));
  const below = h("input", { placeholder: "All of it" });
  const pattern = h("input", { placeholder: "{sku}/{view}.jpg" });
  const choices = methods.map((value, at) =>
    toggle(method(value).label, { value, checked: at === 0 }),
  );

  async function submit() {
    const folder = below.value.trim().replace(/^\/+/, "");
    const body = {
      name: name.value.trim(),
      source: folder ? `${root.value.replace(/\/$/, "")}/${folder}` : root.value,
      methods: choices.filter(({ input }) => input.checked).map(({ input }) => input.value),
      key_pattern: pattern.value.trim() || null,
    };
    if (!body.methods.length)
      throw new Error("switch on at least one way to compare, under More options");
    const made = await call("POST", "collections", { body });
    // The collection exists by now, and its own page can start the job again.
    await call("POST", inCollection(made.name, "/index-jobs"), { body: {} }).catch((error) =>
      toast(error.message),
    );
    go("collections", { collection: made.name });
  }

  const more = h(
    "div.form",
    {},
    h("span.label", {}, "Ways to compare"),
    choices.map(({ element }) => element),
    field(
      "Details in the paths",
      pattern,
      "Each name in braces becomes a field to filter and group by.",
    ),
  );
  ask(
    { title: TITLE, action: "Create and index", submit, signal },
    field("Name", name),
    field("Source", root),
    field("Folder within it", below),
    h("details.more", {}, h("summary", {}, "More options"), more),
  );
}
