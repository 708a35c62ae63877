// The ways into teaching from the other views.

import { withChoices } from "../gallery/choices.js";
import { address } from "../route.js";
import { draftOf } from "./draft.js";

/** The address at which a picture is marked, near `box`, for a saved `material` or the draft. */
export function teachLink(collection, { material, key, page, box, upload, options }) {
  return address(
    "teach",
    withChoices(
      { collection: collection.name, material, key, page, upload, at: box?.join() },
      options,
    ),
  );
}

/** Begin a material with a query's first box as its yes, unless the draft has that mark already. */
export function beginWith(collection, { key, page, upload, parts: [{ box }] }) {
  const [draft, mark] = [draftOf(collection), { yes: true, key, page, upload, box }];
  if (!draft.marks.some((each) => JSON.stringify(each) === JSON.stringify(mark)))
    draft.set({ name: "", marks: [mark] });
}
