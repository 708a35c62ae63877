// Shows the view that the address names.

import { call } from "./api.js";
import { fill, h, latest } from "./dom.js";
import { adoptToken } from "./key.js";
import { manageView } from "./manage/view.js";
import { showMasthead } from "./masthead.js";
import { failure, notice } from "./notices.js";
import { address, amend, currentRoute } from "./route.js";
import { SearchView } from "./search/view.js";

const LAST = "emdex.collection";
const main = document.querySelector("main");
const nextView = latest(new AbortController().signal);
let searching = null;

function missing(name) {
  const link = h("a.button.primary", { href: address("collections") }, "See the collections");
  return notice(`There is no collection called “${name}”`, "It may have been deleted.", link);
}

async function load() {
  const signal = nextView();
  const { view, params } = currentRoute();
  searching = null;
  main.ariaBusy = "true";
  try {
    const [{ collections }, key] = await Promise.all([
      call("GET", "collections", { signal }),
      call("GET", "access", { signal }),
    ]);
    const named = (wanted) => collections.find(({ name }) => name === wanted);
    const asked = params.get("collection");
    const chosen = asked ? named(asked) : (named(localStorage.getItem(LAST)) ?? collections[0]);
    if (chosen) {
      localStorage.setItem(LAST, chosen.name);
      params.set("collection", chosen.name);
      amend(view, params);
    }
    scrollTo(0, 0);
    showMasthead(view, collections, chosen);
    if (asked && !chosen) {
      fill(main, missing(asked));
    } else if (view === "search" && chosen) {
      searching = new SearchView(chosen, signal);
      fill(main, searching.element);
      searching.open(params);
    } else {
      const manages = key.access === "manage";
      const creates = manages && !key.collections;
      fill(main, await manageView({ collections, chosen, manages, creates, signal, reload: load }));
    }
  } catch (error) {
    if (signal.aborted) return;
    fill(main, failure("The collections could not be loaded", error, load));
  }
  main.ariaBusy = "false";
}

adoptToken();
history.scrollRestoration = "manual";
addEventListener("hashchange", () => {
  const { view, params } = currentRoute();
  const stays = view === "search" && params.get("collection") === searching?.collection.name;
  if (stays) searching.open(params);
  else load();
});
load();
