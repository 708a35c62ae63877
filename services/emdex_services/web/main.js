// Shows the view that the address names, and keeps it up to date with the server.
//
// A view has an `element`, `open(params)`, and `update(collection, collections)` for news.

import { call, repeat } from "./api.js";
import { fill, h, latest, pause } from "./dom.js";
import { adoptToken, storedKey } from "./key.js";
import { ManageView } from "./manage/view.js";
import { showMasthead } from "./masthead.js";
import { MeasureView } from "./measure/view.js";
import { failure, notice } from "./notices.js";
import { showLost } from "./outage.js";
import { address, amend, currentRoute, place } from "./route.js";
import { SearchView } from "./search/view.js";
import { TeachView } from "./teach/view.js";

const VIEWS = { search: SearchView, teach: TeachView, measure: MeasureView };
const LAST = "emdex.collection";
const WATCH_MILLISECONDS = 3000;
const main = document.querySelector("main");
const [nextView, nextStep] = [0, 1].map(() => latest(new AbortController().signal));
let shown = null;
let settling = true;

function missing(name) {
  const link = h("a.button.primary", { href: address("collections") }, "See the collections");
  return notice(`There is no collection called “${name}”`, "It may have been deleted.", link);
}

/** What the server has, and which of its collections the address means. */
async function look(signal) {
  const [{ collections }, access] = await Promise.all([
    call("GET", "collections", { signal }),
    call("GET", "access", { signal }),
  ]);
  const named = (wanted) => collections.find(({ name }) => name === wanted);
  const asked = currentRoute().params.get("collection");
  const chosen = asked ? named(asked) : (named(localStorage.getItem(LAST)) ?? collections[0]);
  return { collections, access, asked, chosen };
}

/** A view is made anew when this changes. */
const footing = ({ access, chosen }) => JSON.stringify([access, storedKey(), chosen?.name]);

async function watch(kind, known, signal) {
  const round = async () => {
    const now = await look(signal);
    showLost(null);
    if (footing(now) !== standing) return load();
    showMasthead(kind, now.collections, now.chosen);
    shown?.view.update(now.chosen, now.collections);
  };
  const standing = footing(known);
  await pause(WATCH_MILLISECONDS);
  repeat(round, { milliseconds: WATCH_MILLISECONDS, signal, failed: showLost });
}

/** Back and Forward return to where a list was left. */
async function open(params) {
  const [signal, { scroll }] = [nextStep(), place()];
  settling = true;
  scrollTo(0, 0);
  await shown.view.open(params);
  if (signal.aborted) return;
  if (scroll) scrollTo(0, scroll);
  settling = false;
}

async function load() {
  const signal = nextView();
  shown = null;
  settling = true;
  main.ariaBusy = "true";
  try {
    const known = await look(signal);
    const { collections, access, asked, chosen } = known;
    const { view: kind, params } = currentRoute();
    if (chosen) {
      localStorage.setItem(LAST, chosen.name);
      params.set("collection", chosen.name);
      amend(kind, params);
    }
    showMasthead(kind, collections, chosen);
    if (asked && !chosen) {
      fill(main, missing(asked));
    } else {
      const View = (chosen && VIEWS[kind]) ?? ManageView;
      const view = new View(chosen, { collections, access, signal, reload: load });
      shown = { kind, name: chosen?.name, view };
      fill(main, view.element);
      open(params);
    }
    watch(kind, known, signal);
  } catch (error) {
    if (signal.aborted) return;
    fill(main, failure("The collections could not be loaded", error, load));
  }
  main.ariaBusy = "false";
}

adoptToken();
history.scrollRestoration = "manual";
addEventListener("scroll", () => {
  if (!settling) place().scroll = scrollY;
});
addEventListener("hashchange", () => {
  const { view: kind, params } = currentRoute();
  if (kind === shown?.kind && params.get("collection") === shown.name) open(params);
  else load();
});
load();
