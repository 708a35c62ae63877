import { iconButton, select } from "./controls.js";
import { fill, h } from "./dom.js";
import { forgetKey, storedKey } from "./key.js";
import { address, currentRoute, go } from "./route.js";
import { themeButton } from "./theme.js";

const bar = h("div.masthead-bar");
const theme = themeButton();
document.querySelector(".masthead").append(bar, theme);

function switchTo(collection) {
  // An uploaded picture can be looked for in any collection; keys and filters belong to one.
  const { params } = currentRoute();
  const kept = params.has("upload")
    ? [...params].filter(([name]) => /^(upload|box|share)$/.test(name))
    : [];
  go("search", [["collection", collection], ...kept]);
}

function lock() {
  forgetKey();
  location.reload();
}

export function showMasthead(view, collections, chosen) {
  const params = chosen ? { collection: chosen.name } : {};
  const link = (target, label) =>
    h("a", { href: address(target, params), "aria-current": target === view && "page" }, label);
  const names = collections.map(({ name }) => [name, name]);
  const onchange = (event) => switchTo(event.target.value);
  const chooser =
    view === "search" &&
    chosen &&
    select(names, chosen.name, { "aria-label": "Collection", onchange });
  const hadFocus = bar.querySelector("select:focus");
  fill(
    bar,
    chooser,
    h("nav", {}, link("search", "Search"), link("collections", "Collections")),
    storedKey() && iconButton("key", "Forget the key", lock),
  );
  if (hadFocus && chooser) chooser.focus();
  document.title = chosen ? `${chosen.name} · emdex` : "emdex";
}
