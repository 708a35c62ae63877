// Making a collection: where its pictures are, and what they show.

import { call, inCollection } from "../api.js";
import { ask, button, field, modal, select, toggle } from "../controls.js";
import { h } from "../dom.js";
import { method } from "../methods.js";
import { toast } from "../notices.js";
import { go } from "../route.js";
import { folderPicker } from "./folders.js";

const TITLE = "New collection";
// Of a kind's methods, those that the server has installed are used.
const KINDS = [
  {
    label: "Photos",
    hint: "Products, materials or rooms, from any distance",
    methods: ["learned", "texture"],
    settings: {},
  },
  {
    label: "Micrographs",
    hint: "All at one magnification; every pixel is kept",
    methods: ["texture"],
    settings: { reduction: 1 },
  },
  {
    label: "Scenes or slides",
    hint: "Very large pictures; each hit is a place in one",
    methods: ["texture"],
    settings: { tile: 512 },
  },
];

function explainNoSources(signal) {
  const text = [
    "Whoever runs this server can open folders or buckets to it, by starting it with ",
    h("code", {}, "EMDEX_SOURCES"),
    " set to them.",
  ];
  const close = button("Close", () => dialog.close());
  const children = [
    h("h2", {}, "No folder is open to this page"),
    h("p", {}, text),
    h("div.actions", {}, close),
  ];
  const dialog = modal("sheet", TITLE, children, signal);
}

/** A place within the folders and buckets that the server allows. */
function sourceFields(sources) {
  const root = select(sources.map((source) => [source, source]));
  const below = h("input", { placeholder: "All of it" });
  const source = () => {
    const folder = below.value.trim().replace(/^\/+/, "");
    return folder ? `${root.value.replace(/\/$/, "")}/${folder}` : root.value;
  };
  return { element: [field("Source", root), field("Folder within it", below)], source };
}

/** `{ element, methodsElement, settings() }`. Choosing a kind switches its methods on. */
function kindFields(installed) {
  const switches = new Map(installed.map((name) => [name, toggle(method(name).label)]));
  let kind;
  const choose = (chosen) => {
    kind = chosen;
    for (const [name, { input }] of switches) input.checked = kind.methods.includes(name);
  };
  const choice = (each, at) =>
    h(
      "label",
      {},
      h("input", { type: "radio", name: "kind", checked: at === 0, onchange: () => choose(each) }),
      h("span", {}, each.label, h("small", {}, each.hint)),
    );
  const settings = () => {
    const methods = [...new Set([...kind.methods, ...installed])].filter(
      (name) => switches.get(name)?.input.checked,
    );
    if (!methods.length)
      throw new Error("switch on at least one way to compare, under More options");
    return { ...kind.settings, methods };
  };
  choose(KINDS[0]);
  return {
    element: h("fieldset.kinds", {}, h("legend.label", {}, "The pictures are"), KINDS.map(choice)),
    methodsElement: [...switches.values()].map(({ element }) => element),
    settings,
  };
}

export async function askToCreate(access, signal) {
  const { sources, methods } = await call("GET", "status", { signal });
  if (!sources.length) return explainNoSources(signal);
  const name = h("input", { required: true, maxlength: 100, placeholder: "rugs" });
  // The default value gives way to whatever the user types.
  const suggest = (folder) =>
    name.setAttribute("value", folder.replace(/[^\p{L}\p{N}]+/gu, "-").replace(/^-|-$/g, ""));
  const [where, kind] = [
    access.folders ? folderPicker(suggest, signal) : sourceFields(sources),
    kindFields(methods),
  ];
  const pattern = h("input", { placeholder: "{sku}/{view}.jpg" });

  async function submit() {
    const body = {
      name: name.value.trim(),
      source: where.source(),
      key_pattern: pattern.value.trim() || null,
      ...kind.settings(),
    };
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
    kind.methodsElement,
    field(
      "Details in the paths",
      pattern,
      "Each name in braces becomes a field to filter and group by.",
    ),
  );
  ask(
    { title: TITLE, action: "Create and index", submit, signal },
    where.element,
    kind.element,
    field("Name", name),
    h("details.more", {}, h("summary", {}, "More options"), more),
  );
}
