// One index job: its progress while it runs, then its outcome and the files that it left out.

import { call, poll } from "../api.js";
import { ask, button } from "../controls.js";
import { fill, h } from "../dom.js";
import { reporting } from "../notices.js";
import { count, duration, moment, number, sentence } from "../words.js";

const STATES = {
  queued: "Waiting",
  running: "Indexing",
  succeeded: "Done",
  failed: "Failed",
  cancelled: "Cancelled",
};
const COUNTS = ["added", "updated", "moved", "removed", "unchanged", "skipped", "failed"];
const FILES_A_PAGE = 50;

export const isOver = ({ state }) => state !== "queued" && state !== "running";

function summary(job) {
  if (isOver(job)) {
    const counts = COUNTS.filter((name) => job[name]).map((name) => `${number(job[name])} ${name}`);
    return counts.join(" · ") || "Nothing changed";
  }
  if (job.total === null) return job.state === "running" ? "Listing the source…" : "";
  const pace = job.seconds_left
    ? ` · ${number(Math.ceil(job.rate))} a second · ${duration(job.seconds_left)} left`
    : "";
  return `${number(job.done)} of ${count(job.total, "file")}${pace}`;
}

/** The files that a job lists at `path`, each with its reason. `outcome` is what became of them. */
function fileList(path, outcome) {
  const [rows, title] = [h("tbody"), h("summary")];
  const load = reporting(async () => {
    const offset = rows.childElementCount;
    const {
      failures,
      files = failures,
      total,
    } = await call("GET", path, {
      query: { offset, limit: FILES_A_PAGE },
    });
    if (offset !== rows.childElementCount) return;
    rows.append(
      ...files.map(({ key, reason }) =>
        h("tr", {}, h("th", { scope: "row" }, key), h("td", {}, sentence(reason))),
      ),
    );
    more.hidden = rows.childElementCount >= total;
  });
  const more = button("Show more", load, { kind: "quiet" });
  const element = h("details.more.failures", {}, title, h("table", {}, rows), more);
  element.addEventListener("toggle", () => element.open && load());
  const show = (files) => {
    element.hidden = !files;
    fill(title, `${count(files, "file")} ${outcome}`);
    more.hidden = !rows.childElementCount || rows.childElementCount >= files;
  };
  return { element, show };
}

export class JobCard {
  #state = h("strong.state", { role: "status" });
  #summary = h("span.summary");
  #progress = h("progress", { "aria-label": "Progress" });
  #note = h("p.note");

  /** `start(allowRemoval)` submits another job, and `onEnd` is told when this one ends. */
  constructor(job, { manages, signal, start, onEnd }) {
    this.manages = manages;
    this.failures = fileList(`jobs/${job.id}/failures`, "could not be read");
    this.skipped = fileList(`jobs/${job.id}/skipped`, "left out");
    const cancel = async () =>
      this.#show(await call("POST", `jobs/${job.id}/cancel`, { body: {} }));
    const text = h(
      "p",
      {},
      "Pictures that are no longer in the source leave the index. Check first that its disk or bucket is really there.",
    );
    const confirm = () =>
      ask(
        {
          title: "Remove the missing pictures?",
          action: "Remove them",
          kind: "danger",
          submit: () => start(true),
          signal,
        },
        text,
      );
    this.cancel = button("Cancel", reporting(cancel), { kind: "quiet" });
    this.force = button("Remove the missing pictures…", confirm);
    const head = h(
      "div.job-head",
      {},
      this.#state,
      this.#summary,
      h("small", {}, moment(job.created)),
      this.cancel,
    );
    this.element = h(
      "li.job",
      {},
      head,
      this.#progress,
      this.#note,
      this.force,
      this.failures.element,
      this.skipped.element,
    );
    this.#show(job);
    if (isOver(job)) return;
    const show = (now) => {
      this.#show(now);
      if (isOver(now)) onEnd();
      return isOver(now);
    };
    poll(`jobs/${job.id}`, {
      milliseconds: 500,
      signal,
      show,
      failed: (error) => fill(this.#note, sentence(error.message)),
    });
  }

  #show(job) {
    if (this.element.dataset.state !== job.state) fill(this.#state, STATES[job.state]);
    this.element.dataset.state = job.state;
    fill(this.#summary, summary(job));
    fill(this.#note, sentence(job.error ?? job.notice ?? ""));
    if (job.progress !== null) this.#progress.value = job.progress;
    this.#progress.hidden = isOver(job);
    this.cancel.hidden = isOver(job) || !this.manages;
    this.force.hidden = !(this.manages && job.error?.includes("allow_removal"));
    this.failures.show(job.failed);
    this.skipped.show(isOver(job) ? job.skipped : 0);
  }
}
