// Alerts, with what became of them.

import {h} from "./vendor/preact.js";
import {count, number} from "./format.js";
import {badge, figure, link, name, table, when} from "./parts.js";

const ENDINGS = {
  recovered: "The stream is back to normal.",
  accepted: "It is no longer followed: the new state counts as normal, or the arm was reset or withdrawn.",
  refuted: "Fresh trials did not bear it out, so it was a false alarm.",
  recovery: "It undoes an earlier change, or a part of one.",
  lapsed: "Its detector does not say when a change is over.",
};

export function event({kind, direction, metric}) {
  const isUp = direction === "up";
  return {
    level: isUp ? "rose" : "fell",
    spread: isUp ? "varies more" : "varies less",
    silence: "fell silent",
    guardrail: `breaks the guardrail on ${metric}`,
    imbalance: `gets too ${isUp ? "many" : "few"} exposures`,
  }[kind];
}

function figures({kind, before, after, is_rate: isRate}) {
  const show = value => figure(number(value, {isRate, apart: after - before}));
  return {
    level: [show(before), " → ", show(after)],
    spread: ["deviation ", show(before), " → ", show(after)],
    silence: ["usually ", show(before), " rows an hour"],
    guardrail: [show(after), ", against the control's ", show(before)],
    imbalance: [show(after), ", and should get ", show(before)],
  }[kind];
}

const subject = incident => incident.arm == null ? "all arms" : name(incident.arm);
const state = incident => incident.state === "open" ? badge(incident.severity, `open, ${incident.severity}`) : badge(incident.state);

export const incidentTable = (incidents, withExperiment) => table([
  ["Alert", row => link({experiment: row.experiment, alert: row.id}, subject(row), " ", event(row))],
  withExperiment && ["Experiment", row => link({experiment: row.experiment}, name(row.experiment))],
  ["Figures", figures],
  ["Since", row => when(row.change_ts)],
  ["State", state],
], incidents, row => row.id);

export const incidentTitle = incident => [subject(incident), " ", event(incident)];

export function incidentFacts(incident) {
  const facts = [
    ["Figures", figures(incident)],
    ["State", [state(incident), " ", ENDINGS[incident.state]]],
    ["Verdict", incident.verdict ?? "being tested"],
    ["Began", when(incident.change_ts)],
    ["Alerted", [when(incident.ts), incident.delay_samples > 0 && `, after ${count(incident.delay_samples, "trial")}`]],
    incident.ended_ts != null && ["Ended", when(incident.ended_ts)],
    ["Id", name(incident.id)],
  ];
  return h("dl", {id: "alert"}, facts.filter(Boolean).map(([title, value]) => [h("dt", null, title), h("dd", null, value)]));
}
