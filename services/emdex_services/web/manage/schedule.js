// When a collection is indexed again. Common rhythms have words; any other is a cron expression.

import { call, inCollection } from "../api.js";
import { field, form, select, submitButton } from "../controls.js";
import { fill, h } from "../dom.js";
import { moment } from "../words.js";

const RHYTHMS = [
  ["never", "Only when asked"],
  ["hourly", "Every hour"],
  ["daily", "Every day"],
  ["weekly", "Every week"],
  ["cron", "By a cron expression"],
];
const DAYS = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const HOURLY = "0 * * * *";

function fromCron(cron) {
  const usual = { time: "03:00", day: "1" };
  if (!cron) return { ...usual, rhythm: "never" };
  const [, minute, hour, day] = cron.match(/^(\d\d?) (\d\d?) \* \* ([*0-6])$/) ?? [];
  if (!day) return { ...usual, rhythm: cron === HOURLY ? "hourly" : "cron" };
  const time = [hour, minute].map((part) => part.padStart(2, "0")).join(":");
  return day === "*" ? { ...usual, time, rhythm: "daily" } : { time, day, rhythm: "weekly" };
}

function toCron(rhythm, time, day) {
  const [hour, minute] = time.split(":").map(Number);
  return rhythm === "hourly" ? HOURLY : `${minute} ${hour} * * ${rhythm === "daily" ? "*" : day}`;
}

function editor({ name, schedule: saved }, show) {
  const initial = fromCron(saved?.cron);
  const zoneNow = saved?.timezone ?? Intl.DateTimeFormat().resolvedOptions().timeZone;
  const zones = [...new Set([zoneNow, "UTC", ...Intl.supportedValuesOf("timeZone")])];
  const rhythm = select(RHYTHMS, initial.rhythm, { onchange: () => arrange() });
  const day = select(
    DAYS.map((label, at) => [`${at}`, label]),
    initial.day,
  );
  const time = h("input", { type: "time", value: initial.time, required: true });
  const cron = h("input", { value: saved?.cron ?? "0 3 * * *", required: true });
  const zone = select(
    zones.map((each) => [each, each.replaceAll("_", " ")]),
    zoneNow,
  );
  const optional = [
    ["On", day, ["weekly"]],
    ["At", time, ["daily", "weekly"]],
    ["Expression", cron, ["cron"]],
    ["Time zone", zone, ["daily", "weekly", "cron"]],
  ].map(([label, control, rhythms]) => ({ element: field(label, control), control, rhythms }));

  function arrange() {
    for (const { element, control, rhythms } of optional) {
      element.hidden = control.disabled = !rhythms.includes(rhythm.value);
    }
  }

  async function save() {
    const path = inCollection(name, "/schedule");
    if (rhythm.value === "never") return call("DELETE", path).then(() => show(null));
    const expression =
      rhythm.value === "cron" ? cron.value.trim() : toCron(rhythm.value, time.value, day.value);
    show(await call("PUT", path, { body: { cron: expression, timezone: zone.value } }));
  }

  arrange();
  const fields = [field("Index again", rhythm), optional.map(({ element }) => element)];
  return form(save, h("div.inline", {}, fields, submitButton("Save", "plain")));
}

export function schedule(collection, manages) {
  const next = h("small", { role: "status" });
  const show = (now) => fill(next, now ? `Next run: ${moment(now.next_run)}` : "Not scheduled");
  const element = h(
    "section.panel",
    {},
    h("header", {}, h("h2", {}, "Schedule"), next),
    manages && editor(collection, show),
  );
  return { element, show };
}
