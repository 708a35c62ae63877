// The query and one hit, large and side by side.

import { iconButton, modal, toggle } from "../controls.js";
import { fill, h, latest } from "../dom.js";
import { icon } from "../icons.js";
import { frame, LARGE, thumbnail } from "../thumbnails.js";
import { sentence } from "../words.js";
import { placed } from "./boxes.js";
import { pathLabel } from "./caption.js";
import { boxed, letter, tint } from "./query.js";

function queryFigure({ picture, parts }) {
  const shown = frame(picture, picture.name);
  for (const part of boxed(parts)) {
    const vars = { ...tint(part), ...placed(part.box, picture) };
    shown.append(h("div.box", { vars }, h("span.tag", {}, letter(part))));
  }
  const caption = h("figcaption", {}, h("span.label", {}, "Your picture"), pathLabel(picture.name));
  return h("figure.asked", {}, caption, h("div.mount", {}, shown));
}

function facts(hit) {
  const fact = (name, value) => h("div", {}, h("dt", {}, name), h("dd", {}, `${value}`));
  const metadata = Object.entries(hit.metadata).map(([name, value]) => fact(name, value));
  return [h("dl", {}, fact("Distance", hit.distance.toPrecision(3)), metadata)];
}

async function showHit(tile, mount, fault, signal) {
  const { search, hit } = tile;
  try {
    const [large, overlay] = await Promise.all([
      thumbnail(search.collection, hit.key, signal, LARGE),
      search.lights &&
        tile.lights(signal).catch((error) => {
          if (!signal.aborted) fill(fault, sentence(error.message));
        }),
    ]);
    if (signal.aborted) return;
    const shown = frame(large, hit.key);
    if (overlay) shown.append(overlay);
    fill(mount, shown);
  } catch (error) {
    if (!signal.aborted) fill(mount, h("p.fault", {}, sentence(error.message)));
  }
}

/** Open on `tiles[first]`. The arrows step through the others. */
export function compare(tiles, first, signal) {
  const { search } = tiles[first];
  const nextHit = latest(signal);
  const [figure, details, place] = [
    h("figure"),
    h("div.facts"),
    h("span.place", { role: "status" }),
  ];
  const again = h(
    "a.button.primary",
    { onclick: () => dialog.close() },
    icon("search"),
    "Search with this picture",
  );
  const lamp = toggle("Light the matches", {
    checked: true,
    onchange: ({ target }) => dialog.classList.toggle("lights-off", !target.checked),
  });
  let at;

  function show(index) {
    at = (index + tiles.length) % tiles.length;
    const { hit, link } = tiles[at];
    const [mount, fault] = [h("div.mount"), h("p.fault", { role: "alert" })];
    fill(
      figure,
      h("figcaption", {}, h("span.label", {}, `Match ${at + 1}`), pathLabel(hit.key)),
      mount,
    );
    fill(place, `${at + 1} of ${tiles.length}`);
    fill(details, facts(hit), fault);
    again.href = link;
    showHit(tiles[at], mount, fault, nextHit());
  }

  const steps = [
    iconButton("left", "Previous match", () => show(at - 1)),
    place,
    iconButton("right", "Next match", () => show(at + 1)),
  ];
  const close = iconButton("close", "Close", () => dialog.close());
  close.autofocus = true;
  const children = [
    h("header", {}, h("div.steps", {}, steps), search.lights && lamp.element, close),
    h("div.pair", {}, queryFigure(search), figure),
    h("footer", {}, details, again),
  ];
  const dialog = modal("compare", "Your picture beside a match", children, signal);
  dialog.addEventListener("keydown", ({ key }) => {
    if (key === "ArrowLeft" || key === "ArrowRight") show(at + (key === "ArrowLeft" ? -1 : 1));
  });
  dialog.addEventListener("close", () => {
    nextHit();
    tiles[at].element.firstChild.focus();
  });
  show(first);
}
