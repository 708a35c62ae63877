// The processes that index and search.

import { poll } from "../api.js";
import { fill, h } from "../dom.js";
import { count, number, sentence } from "../words.js";

const ROLES = { index: "Indexing", query: "Searching" };

function worker({ name, role, images, memory }) {
  const load = images
    ? ` · holds ${count(images, "picture")}, ${number(Math.ceil(memory / 1e6))} MB`
    : "";
  return h("li", {}, h("span", {}, ROLES[role]), h("small", {}, name + load));
}

function absent(role) {
  return h(
    "p.fault",
    {},
    `No ${role} worker is running. Start one with `,
    h("code", {}, `emdex worker --role ${role}`),
    ".",
  );
}

export function workers(signal) {
  const body = h("div.form");
  let shown = "";
  const show = (status) => {
    // Redrawing what has not changed would drop a selection of its text.
    if (shown === JSON.stringify(status)) return;
    shown = JSON.stringify(status);
    const lacking = Object.keys(ROLES).filter(
      (role) => !status.workers.some((each) => each.role === role),
    );
    const place = status.deployment === "embedded" ? "on one computer" : "as a cluster";
    fill(
      body,
      h("ul.workers", {}, status.workers.map(worker)),
      lacking.map(absent),
      status.backlog > 0 && h("small", {}, `${count(status.backlog, "task")} waiting`),
      h("small", {}, `emdex ${status.release}, ${place}`),
    );
  };
  const failed = (error) => {
    shown = "";
    fill(body, h("p.fault", {}, sentence(error.message)));
  };
  poll("status", { milliseconds: 4000, signal, show, failed });
  return h("div", {}, h("header", {}, h("h2.label", {}, "Workers")), body);
}
