import { iconButton, select } from "./controls.js";
import { fill, h, liveLink } from "./dom.js";
import { readChoices, withChoices } from "./gallery/choices.js";
import { forgetKey, storedKey } from "./key.js";
import { address, currentRoute, go } from "./route.js";
import { themeButton } from "./theme.js";

const LINKS = { search: "Search", teach: "Teach", measure: "Measure", collections: "Collections" };
const bar = h("div.masthead-bar");
const theme = themeButton();
let drawn = "";
document.querySelector(".masthead").append(bar, theme);

function switchTo(collection) {
  // An uploaded picture can be looked for in any collection; keys and filters belong to one.
  const { view, params } = currentRoute();
  const kept = params.has("upload")
    ? [...params].filter(([name]) => /^(upload|box|share)$/.test(name))
    : [];
  go(view, [["collection", collection], ...kept]);
}

function lock() {
  forgetKey();
  location.reload();
}

export function showMasthead(view, collections, chosen) {
  const names = collections.map(({ name }) => [name, name]);
  // Drawing it again would close its open list.
  const wanted = JSON.stringify([view, names, chosen?.name, storedKey()]);
  if (wanted === drawn) return;
  drawn = wanted;
  // Options go along from view to view: a material's shares depend on them.
  const params = () =>
    chosen && withChoices({ collection: chosen.name }, readChoices(currentRoute().params));
  const link = ([target, label]) =>
    liveLink(
      "a",
      () => address(target, params()),
      { "aria-current": target === view && "page" },
      label,
    );
  const onchange = (event) => switchTo(event.target.value);
  const chooser =
    view !== "collections" &&
    chosen &&
    select(names, chosen.name, { "aria-label": "Collection", onchange });
  const hadFocus = bar.querySelector("select:focus");
  fill(
    bar,
    chooser,
    chosen && h("nav", {}, Object.entries(LINKS).map(link)),
    h("a.button.quiet.reference", { href: "docs", title: "The reference of the HTTP API" }, "API"),
    storedKey() && iconButton("key", "Forget the key", lock),
  );
  if (hadFocus && chooser) chooser.focus();
  document.title = chosen ? `${chosen.name} · emdex` : "emdex";
}
