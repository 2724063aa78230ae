// The page of an experiment, of one of its arms, or of one of its alerts.

import {h} from "./vendor/preact.js";
import {Chart, colourOf} from "./chart.js";
import {count, number, percent, time, whole} from "./format.js";
import {incidentFacts, incidentTable, incidentTitle} from "./incidents.js";
import {badge, figure, href, link, name, note, pager, place, searchBox, section, table, when} from "./parts.js";
import {results} from "./results.js";

const RANGES = [["1 hour", 3600], ["6 hours", 6 * 3600], ["1 day", 86400], ["7 days", 7 * 86400]];

export function experimentPage(data, go) {
  const {summary, arm, alert} = data, isWhole = arm == null && !alert;
  const noun = summary.kind === "monitor" ? "stream" : "arm", isGuardrail = alert?.kind === "guardrail";
  return [
    !isWhole && h("nav", {class: "trail", "aria-label": "Where this belongs"},
      link({experiment: summary.name}, name(summary.name)),
      alert && arm != null && [" / ", link({experiment: summary.name, arm}, name(arm))]),
    h("h1", null, alert ? incidentTitle(alert) : name(arm ?? summary.name)),
    alert && incidentFacts(alert),
    isWhole && [h("p", {id: "headline"}, summary.headline), facts(summary, noun)],
    isGuardrail && results(data),
    charts(data, noun),
    alerts(data),
    !isGuardrail && results(data),
    arms(data, noun, go),
    history(data.history),
  ];
}

const facts = (summary, noun) => note(
  `A ${summary.kind} with ${count(summary.arms, noun)} and ${count(summary.trials, "trial")}.`,
  summary.waiting > 0 && ` ${whole(summary.waiting)} more wait for their rewards.`,
  summary.latest_ts != null && [" The latest is from ", when(summary.latest_ts), "."]);

function charts(data, noun) {
  const {streams, shares, window, marks, arm, summary} = data;
  if (!window) return section("charts", "Over time", note("There are no trials to draw yet."));
  const common = {window, marks}, isSideBySide = shares && arm == null;
  const colour = line => colourOf(line.name == null ? null : streams.findIndex(each => each.name === line.name));
  const coloured = lines => lines.map(line => ({...line, colour: colour(line)}));
  const title = isRate => `${isRate ? "Rate" : "Mean"}${data.has_metrics ? " of the main reward" : ""}`;
  const own = stream => h(Chart, {
    ...common, key: `of ${stream.name}`, id: stream.name, isRate: stream.is_rate, hasBand: true, incidents: stream.incidents,
    lines: [{...stream, colour: colourOf(0)}],
    title: arm == null ? link({experiment: summary.name, arm: stream.name}, name(stream.name)) : title(stream.is_rate),
  });
  const incidents = [...new Map(streams.flatMap(each => each.incidents).map(each => [each.id, each])).values()];
  const isRate = streams.every(each => each.is_rate);
  const figures = [
    isSideBySide ? [h(Chart, {...common, key: "rates", id: "rates", title: title(isRate), isRate, lines: coloured(streams), incidents})] : streams.map(own),
    shares?.length ? [h(Chart, {...common, key: "shares", id: "shares", title: "Share of the trials", isRate: true, isShare: true, lines: coloured(shares), incidents})] : [],
  ].flat();
  return section("charts", "Over time", ranges(data),
    h("div", {class: figures.length > 1 ? "charts several" : "charts"}, figures),
    note(`From ${time(window.start)} to ${time(window.end)}.`,
      arm == null && summary.arms > streams.length && ` These are the ${streams.length} ${noun}s that matter most, of ${whole(summary.arms)}.`,
      data.has_strays && " A few trials are dated far from all others, and are not drawn."));
}

function ranges({length, alert}) {
  const chosen = Number(place().last) || null;
  const options = [...RANGES.filter(([, seconds]) => seconds < length), ["All", alert ? Math.ceil(length) + 1 : null]];
  if (alert) options.unshift(["The incident", null]);
  return options.length > 1 && h("nav", {class: "ranges", "aria-label": "Time shown"}, options.map(([text, last]) =>
    h("a", {href: href({...place(), last}), "aria-current": last === chosen || (last > length && chosen > length)}, text)));
}

const alerts = data => section("incidents", "Alerts",
  data.incident_count ? incidentTable(data.incidents, false) : note("There has been none."),
  pager("older", data.incident_count, data.rows, "incidents"));

function arms(data, noun, go) {
  const {summary, arms: rows} = data, isOne = data.arm != null;
  const title = noun === "arm" ? "Arm" : "Stream";
  const search = !isOne && (data.arm_count > data.rows || place().find) &&
    searchBox(`Find a${noun === "arm" ? "n" : ""} ${noun}`, place().find, find => go({...place(), find, page: null}));
  return section("arms", isOne ? "Now" : `${title}s`, search,
    rows.length ? table([
      [title, row => [link({experiment: summary.name, arm: row.name}, name(row.name)), row.state && [" ", badge("plain", row.state)]]],
      ["Trials", row => figure(whole(row.trials)), "numeric"],
      [rows.every(row => row.is_rate) ? "Estimated rate" : "Estimated mean", row => figure(number(row.rate, {isRate: row.is_rate})), "numeric"],
      rows.some(row => row.share != null) && ["Share served", row => figure(percent(row.share ?? 0)), "numeric"],
      ["Last change", row => when(row.changed_at)],
    ], rows, row => row.name) : note(place().find ? "None has that in its name." : "There is none yet."),
    pager("page", data.arm_count, data.rows, "arms"));
}

const history = entries => entries.length > 0 && section("history", "History", table([
  ["Time", row => when(row.ts)],
  ["Change", row => row.text, "prose"],
  ["Source", row => row.source],
  entries.some(row => row.by) && ["By", row => row.by ?? "–", "prose"],
  entries.some(row => row.note) && ["Note", row => row.note ?? "–", "prose"],
], entries));
