// A collection's index jobs, kept up to date: the latest few, newest first.

import { call, inCollection, poll } from "../api.js";
import { button } from "../controls.js";
import { fill, h, latest } from "../dom.js";
import { reporting } from "../notices.js";
import { sentence } from "../words.js";
import { isOver, JobCard } from "./job.js";

const LISTED = 20;
const SHOWN = 5;

export function indexing({ name }, { manages, signal, refresh }) {
  const [list, fault] = [h("ol.jobs"), h("p.fault", { role: "alert" })];
  const none = h("p.hint", { hidden: true }, "No job has run in the last week.");
  const cards = new Map();
  const nextRound = latest(signal);
  const failed = (error) => fill(fault, sentence(error.message));
  const onEnd = () => refresh().catch(failed);
  let newest;

  async function start(allow_removal) {
    await call("POST", inCollection(name, "/index-jobs"), { body: { allow_removal } });
    watch();
  }

  function add(job) {
    const card = new JobCard(job, { manages, signal, start, onEnd });

    cards.set(job.id, card);
    list.prepend(card.element);
    list.children[SHOWN]?.remove();
  }

  function show({ jobs }) {
    const own = jobs.filter(({ kind }) => kind === "index").slice(0, SHOWN);
    if (!own.every(isOver) || own[0]?.id !== newest) onEnd();
    newest = own[0]?.id;
    own
      .reverse()
      .filter(({ id }) => !cards.has(id))
      .forEach(add);
    none.hidden = cards.size > 0;
    fill(fault);
  }

  // Schedules and other people start jobs too.
  function watch() {
    const path = `jobs?${new URLSearchParams({ collection: name, limit: LISTED })}`;
    poll(path, {
      milliseconds: 4000,
      signal: nextRound(),
      show,
      failed,
    });
  }

  watch();
  const now =
    manages &&
    button(
      "Index now",
      reporting(() => start(false)),
    );
  return h("section.panel", {}, h("header", {}, h("h2", {}, "Indexing"), now), fault, none, list);
}
