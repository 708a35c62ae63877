// One index job: its progress while it runs, then its outcome and the files that failed.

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
const FAILURES_A_PAGE = 50;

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

function failureList(id) {
  const [rows, title] = [h("tbody"), h("summary")];
  const load = reporting(async () => {
    const offset = rows.childElementCount;
    const { failures, total } = await call("GET", `jobs/${id}/failures`, {
      query: { offset, limit: FAILURES_A_PAGE },
    });
    if (offset !== rows.childElementCount) return;
    rows.append(
      ...failures.map(({ key, reason }) =>
        h("tr", {}, h("th", { scope: "row" }, key), h("td", {}, sentence(reason))),
      ),
    );
    more.hidden = rows.childElementCount >= total;
  });
  const more = button("Show more", load, { kind: "quiet" });
  const element = h("details.more.failures", {}, title, h("table", {}, rows), more);
  element.addEventListener("toggle", () => element.open && load());
  const show = (failed) => {
    element.hidden = !failed;
    fill(title, `${count(failed, "file")} could not be read`);
    more.hidden = !rows.childElementCount || rows.childElementCount >= failed;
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
    this.failures = failureList(job.id);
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
    if (job.total) this.#progress.value = job.done / job.total;
    this.#progress.hidden = isOver(job);
    this.cancel.hidden = isOver(job) || !this.manages;
    this.force.hidden = !(this.manages && job.error?.includes("allow_removal"));
    this.failures.show(job.failed);
  }
}
