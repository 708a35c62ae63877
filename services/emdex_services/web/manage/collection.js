// One collection: what it holds, its jobs, its schedule, and deleting it.

import { call, inCollection } from "../api.js";
import { ask, button } from "../controls.js";
import { fill, h, latest } from "../dom.js";
import { icon } from "../icons.js";
import { method } from "../methods.js";
import { edition, sampleKeys, showThumbnail } from "../pictures/thumbnails.js";
import { address, amend } from "../route.js";
import { moment, number } from "../words.js";
import { indexing } from "./indexing.js";
import { schedule } from "./schedule.js";

async function showSamples(strip, collection, signal) {
  const keys = await sampleKeys(collection, signal);
  const mounts = keys.map(() => h("span.mount"));
  fill(strip, mounts);
  await Promise.all(keys.map((key, at) => showThumbnail(mounts[at], collection, { key }, signal)));
}

function facts({ images, settings, last_indexed, fields, needs_rebuild }) {
  const fact = (name, value) => h("div", {}, h("dt", {}, name), h("dd", {}, value));
  return [
    fact("Pictures", number(images)),
    fact("Source", settings.source),
    fact("Compared by", settings.methods.map((name) => method(name).label).join(", ")),
    fields.length > 0 && fact("Details", fields.join(", ")),
    fact("Last indexed", last_indexed ? moment(last_indexed) : "Never"),
    needs_rebuild && fact("Settings", "Changed since then: index again to apply them"),
  ];
}

function askToDelete({ name }, { signal, reload }) {
  async function submit() {
    await call("DELETE", inCollection(name));
    amend("collections");
    reload();
  }
  const text = h(
    "p",
    {},
    "Its index, details, materials and schedule go. The pictures themselves stay where they are.",
  );
  ask({ title: `Delete “${name}”?`, action: "Delete", kind: "danger", submit, signal }, text);
}

/** `{ element, update(collection) }` */
export function collectionPane(collection, context) {
  const { manages, deletes, signal } = context;
  const [strip, list] = [h("div.strip", { "aria-hidden": "true" }), h("dl.particulars")];
  const [timetable, nextSamples] = [schedule(collection, manages), latest(signal)];
  let shown = null;
  const show = (now) => {
    if (JSON.stringify(now) === JSON.stringify(shown)) return;
    const changed = !shown || edition(now) !== edition(shown);
    shown = now;
    fill(list, facts(now));
    timetable.show(now.schedule);
    if (!strip.firstChild || (changed && !now.job))
      showSamples(strip, now, nextSamples()).catch(() => fill(strip));
  };
  const refresh = async () => show(await call("GET", inCollection(collection.name), { signal }));
  const search = h(
    "a.button.primary",
    { href: address("search", { collection: collection.name }) },
    icon("search"),
    "Search it",
  );
  const remove =
    deletes && button("Delete…", () => askToDelete(collection, context), { kind: "quiet" });
  show(collection);
  const element = h(
    "article.collection",
    {},
    h("header.pane-head", {}, h("h1", {}, collection.name), h("div.tools", {}, remove, search)),
    strip,
    list,
    indexing(collection, { manages, signal, refresh }),
    timetable.element,
  );
  return { element, update: show };
}
