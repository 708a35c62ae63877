import { iconButton } from "../controls.js";
import { h } from "../dom.js";

/** Steps through a file's pages, if it has several. `turn(page)` shows another. */
export function pager({ page, pages }, turn) {
  if (!(pages > 1)) return null;
  const previous = iconButton("left", "Previous page", () => turn(page - 1));
  const next = iconButton("right", "Next page", () => turn(page + 1));
  previous.disabled = page === 0;
  next.disabled = page === pages - 1;
  const onchange = ({ target }) => target.reportValidity() && turn(target.valueAsNumber - 1);
  const range = { type: "number", min: 1, max: pages, required: true };
  const input = h("input", { ...range, value: page + 1, "aria-label": "Page", onchange });
  return h("div.pager", {}, previous, "Page", input, `of ${pages}`, next);
}
