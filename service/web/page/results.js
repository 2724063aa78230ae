// Each arm against the control, with the interval of the difference.

import {h} from "./vendor/preact.js";
import {number, time, whole} from "./format.js";
import {badge, figure, link, name, note, section, table} from "./parts.js";

export function results({summary, arms, control, guardrails, lift}) {
  const rows = arms.flatMap(arm => arm.effects.map(([metric, effect]) => ({arm, metric, ...effect})));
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

const range = (ends, options) =>
  ends ? [figure(number(ends[0], {...options, signed: true})), " to ", figure(number(ends[1], {...options, signed: true}))] : "–";

function effects(experiment, rows) {
  const reach = Math.max(...rows.flatMap(row => (row.interval ?? []).map(Math.abs)));
  const isRate = row => row.metric === "reward" && row.arm.is_rate;
  const mean = key => row => figure(number(row[key], {isRate: isRate(row), apart: Math.max(Math.abs(row.difference), reach)}));
  return table([
    ["Arm", row => link({experiment, arm: row.arm.name}, name(row.arm.name))],
    ["Conclusion", row => row.arm.breached.includes(row.metric) ? badge("critical", "breaks the guardrail") : badge(row.conclusion)],
    ["Mean", mean("mean"), "numeric"],
    ["Control", mean("control_mean"), "numeric"],
    ["Difference", row => [intervalBar(row, reach), range(row.interval, {isRate: isRate(row)})], "interval"],
    ["Relative", row => range(row.relative_interval, {isRate: true}), "interval"],
    ["More trials", row => row.more_trials ? figure(`about ${whole(Number(row.more_trials.toPrecision(2)))}`) : "–", "numeric"],
  ], rows, row => row.arm.name);
}

// No difference is in the middle, and `reach` is at the ends.
function intervalBar({interval, difference, conclusion}, reach) {
  const at = value => 50 + 50 * value / reach;
  return interval && h("span", {class: `bar ${conclusion}`, "aria-hidden": true},
    h("i", {style: {left: `${at(interval[0])}%`, right: `${100 - at(interval[1])}%`}}),
    h("b", {style: {left: `${at(difference)}%`}}));
}

const liftLine = (lift, isRate) => h("p", {id: "lift"},
  "The mean reward is ", figure(number(lift.rate, {isRate, apart: lift.difference})), ", against ",
  figure(number(lift.holdout_rate, {isRate, apart: lift.difference})), " in the holdout. The lift is ",
  range(lift.interval, {isRate}), ".");
