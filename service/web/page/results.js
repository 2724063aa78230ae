// Each arm against the control, with the interval of the difference.

import {h} from "./vendor/preact.js";
import {number, time, whole} from "./format.js";
import {badge, figure, link, name, note, section, table} from "./parts.js";

export function results({summary, arms, control, guardrails, lift}) {
  const rows = arms.flatMap(arm => arm.effects.map(([metric, effect]) => ({arm, metric, ...effect})))
    .filter(row => row.mean != null);
  const metrics = [...new Set(rows.map(row => row.metric))];
  const changed = Math.max(...rows.map(row => row.changed_at ?? -Infinity));
  return (rows.length > 0 || lift) && section("results", ["Results against ", name(control)],
    note("The 95% intervals hold however often you look.",
      changed > -Infinity && ` An arm changed at ${time(changed)}, and these figures average over before and after.`),
    metrics.map(metric => [
      metrics.length > 1 && h("h3", null, name(metric), guardrails.includes(metric) && [" ", badge("plain", "guardrail")]),
      effects(summary.name, rows.filter(row => row.metric === metric)),
    ]),
    lift && liftLine(lift, arms[0]?.is_rate));
}

const range = (ends, isRate) =>
  ends ? ends.flatMap(end => [" to ", figure(number(end, {isRate, signed: true}))]).slice(1) : "–";

// One between two rates is in percentage points.
const difference = (ends, isRate) => isRate && ends ? [range(ends.map(end => 100 * end)), " points"] : range(ends);

function effects(experiment, rows) {
  const reach = Math.max(...rows.flatMap(row => (row.interval ?? []).map(Math.abs)));
  const isRate = row => row.metric === "reward" && row.arm.is_rate;
  const mean = key => row => figure(number(row[key], {isRate: isRate(row), apart: Math.max(Math.abs(row.difference), reach)}));
  return table([
    ["Arm", row => link({experiment, arm: row.arm.name}, name(row.arm.name))],
    ["Conclusion", row => row.arm.breached.includes(row.metric) ? badge("critical", "breaks the guardrail") : badge(row.conclusion)],
    ["Mean", mean("mean"), "numeric"],
    ["Control", mean("control_mean"), "numeric"],
    ["Difference", row => [intervalBar(row, reach), difference(row.interval, isRate(row))]],
    ["Relative", row => range(row.relative_interval, true)],
    ["More trials", row => row.more_trials ? figure(`about ${whole(Number(row.more_trials.toPrecision(2)))}`) : "–", "numeric"],
  ], rows, row => row.arm.name);
}

// No difference is in the middle, and `reach` is at the ends.
function intervalBar({interval, difference: middle, conclusion}, reach) {
  const at = value => 50 + 50 * value / reach;
  return interval && h("span", {class: `bar ${conclusion}`, "aria-hidden": true},
    h("i", {style: {left: `${at(interval[0])}%`, right: `${100 - at(interval[1])}%`}}),
    h("b", {style: {left: `${at(middle)}%`}}));
}

const liftLine = (lift, isRate) => h("p", {id: "lift"},
  "The mean reward is ", figure(number(lift.rate, {isRate, apart: lift.difference})), ", against ",
  figure(number(lift.holdout_rate, {isRate, apart: lift.difference})), " in the holdout. The lift is ",
  difference(lift.interval, isRate), ".");
