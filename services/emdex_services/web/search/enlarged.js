// The query's picture, as large as the window and zoomable, to draw boxes on.

import { button, modal, segments } from "../controls.js";
import { h, latest } from "../dom.js";
import { pathLabel } from "../pictures/caption.js";
import { Viewer } from "../pictures/viewer.js";
import { asStep } from "../route.js";
import { without } from "./query.js";
import { Stage } from "./stage.js";

const TOOLS = [
  ["draw", "Draw", "box"],
  ["move", "Move", "move"],
];

/** Resolves, on closing, to the parts as they were left. */
export async function drawEnlarged(picture, initial, several, signal) {
  const next = latest(signal);
  const viewer = new Viewer(picture, next(), picture.tiled ? initial.at(-1).box : null);
  let parts = initial;
  const change = (now) => {
    parts = now;
    stage.show(parts, several);
    remove.disabled = !parts[0].box;
  };
  const stage = new Stage(picture, viewer.sheet(), change);
  const tools = segments("Tool", TOOLS, (tool) => viewer.setPanning(tool === "move"));
  const add = button("Add a box", () => stage.add(viewer.visible()), { kind: "quiet" });
  const remove = button("Remove the last", () => change(without(parts, parts.at(-1).slot)), {
    kind: "quiet",
  });
  const done = button("Done", () => dialog.close(), { kind: "primary" });
  const children = [
    h("header", {}, pathLabel(picture.name), done),
    h("div.holder", {}, viewer.element),
    h("div.toolbar", {}, tools.element, add, remove),
  ];
  const dialog = modal("large", "Draw on your picture", children, signal);
  // In a slide, one first has to get to the texture.
  tools.show(picture.tiled ? "move" : "draw");
  viewer.setPanning(Boolean(picture.tiled));
  change(initial);
  await asStep(dialog);
  next();
  return parts;
}
