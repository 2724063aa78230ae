"use strict";
// Names come from users, so they only ever become text nodes.

const SHOWN = 12;
const COLOURS = ["#1c7ed6", "#f08c00", "#2f9e44", "#ae3ec9", "#0c8599", "#d6336c",
                 "#5c940d", "#7048e8", "#a0522d", "#868e96", "#fab005", "#22b8cf"];
const WIDTH = 520, HEIGHT = 170, LEFT = 46, TOP = 8, BOTTOM = 150;

function html(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const row = (tag, cells) => html("tr", ...cells.map(cell => html(tag, cell)));
const number = x => x == null ? "–" : x.toLocaleString("en", {maximumSignificantDigits: 3});
const percent = x => x == null ? "–" : `${number(100 * x)}%`;
const when = ts => ts ? new Date(1000 * ts).toLocaleString("sv") : "–";
const steps = sums => sums.slice(1).map((sum, i) => Math.max(0, sum - sums[i]));

// An arm with little traffic is averaged over more intervals, back to its last change.
function rates(arm, times, changes) {
  return times.slice(1).map((ts, i) => {
    const since = Math.max(-Infinity, ...changes.filter(change => change < ts));
    let first = i;
    while (first > 0 && times[first] > since && arm.trials[i + 1] - arm.trials[first] < 5000) first--;
    const trials = arm.trials[i + 1] - arm.trials[first];
    return trials > 0 ? (arm.reward[i + 1] - arm.reward[first]) / trials : null;
  });
}

function chart(title, times, lines, alerts, format, top) {
  const values = lines.flat().filter(value => value != null);
  const low = Math.min(0, ...values), high = top ?? (Math.max(...values) * 1.1 || 1);
  const x = ts => LEFT + (WIDTH - LEFT) * (ts - times[0]) / (times.at(-1) - times[0] || 1);
  const y = value => BOTTOM - (BOTTOM - TOP) * (value - low) / (high - low);
  const plot = svg("svg", {viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title});
  for (const level of [low, (low + high) / 2, high]) {
    plot.append(svg("line", {class: "grid", x1: LEFT, x2: WIDTH, y1: y(level), y2: y(level)}),
                svg("text", {x: LEFT - 6, y: y(level) + 4, "text-anchor": "end"}, format(level)));
  }
  plot.append(svg("text", {x: LEFT, y: HEIGHT - 3}, when(times[0])),
              svg("text", {x: WIDTH, y: HEIGHT - 3, "text-anchor": "end"}, when(times.at(-1))));
  lines.forEach((line, arm) => {
    const points = line.flatMap((value, i) => value == null ? [] : [`${x(times[i + 1])},${y(value)}`]);
    plot.append(svg("polyline", {points: points.join(" "), fill: "none", stroke: COLOURS[arm], "stroke-width": 2}));
  });
  for (const alert of alerts.filter(alert => alert.change_ts >= times[0])) {
    const at = x(Math.min(alert.change_ts, times.at(-1)));
    plot.append(svg("line", {class: "change", x1: at, x2: at, y1: TOP, y2: BOTTOM},
                    svg("title", {}, `${alert.arm ?? "all arms"} went ${alert.direction}`)));
  }
  return html("figure", html("figcaption", title), plot);
}

function charts({ts, arms}, alerts, format) {
  if (ts.length < 3) return html("figcaption", "Charts appear after a few thousand trials.");
  const trials = arms.map(arm => steps(arm.trials));
  const shares = trials.map(line => line.map((n, i) => n / trials.reduce((sum, other) => sum + other[i], 0) || 0));
  const changes = arm => alerts.filter(alert => [arm.name, null].includes(alert.arm)).map(alert => alert.change_ts);
  const both = html("div",
    chart("Rate", ts, arms.map(arm => rates(arm, ts, changes(arm))), alerts, format),
    chart("Share of traffic", ts, shares, alerts, percent, 1));
  both.className = "charts";
  return both;
}

function experiment(view, timeline, alerts) {
  const plain = view.definition.range || view.definition.detector?.startsWith("gaussian")
    || Object.values(view.arms).some(arm => arm.reward < 0 || arm.reward > arm.trials);
  const format = plain ? number : percent;
  const charted = timeline.arms.map(arm => arm.name), live = Object.keys(view.estimates);
  const names = [...new Set([...charted.filter(name => live.includes(name)), ...live])].slice(0, SHOWN);
  const rows = names.map(name => {
    const arm = view.estimates[name], swatch = html("span");
    swatch.className = "swatch";
    swatch.style.background = COLOURS[charted.indexOf(name)];
    return row("td", [html("span", swatch, name), view.arms[name].trials.toLocaleString("en"),
                      format(arm.rate), percent(arm.weight), when(arm.changed_at)]);
  });
  const facts = [view.definition.mode];
  if (view.allocation?.recommended) facts.push(`recommends ${view.allocation.recommended}`);
  if (view.lift) facts.push(`lift ${view.lift.interval.map(format).join(" to ")}`);
  if (live.length > SHOWN) facts.push(`${SHOWN} of ${live.length} arms`);
  return html("section", html("h2", view.experiment, " ", html("small", facts.join(" · "))),
              charts(timeline, alerts, format),
              html("table", row("th", ["Arm", "Trials", "Rate now", "Weight", "Last change"]), ...rows));
}

async function get(path) {
  const reply = await fetch(`v1/${path}`);
  if (!reply.ok) throw new Error((await reply.json()).detail);
  return reply.json();
}

async function refresh() {
  const match = encodeURIComponent(document.getElementById("filter").value);
  const [views, records] = await Promise.all([get(`experiments?match=${match}&limit=${SHOWN}`), get("alerts")]);
  const timelines = await Promise.all(views.map(view => get(`timelines/${encodeURIComponent(view.experiment)}`)));
  const alerts = records.filter(record => record.type === "alert");
  const verdicts = new Map(records.filter(record => record.verdict).map(record => [record.alert, record.verdict]));
  document.getElementById("experiments").replaceChildren(...views.map((view, i) =>
    experiment(view, timelines[i], alerts.filter(alert => alert.experiment === view.experiment))));
  document.getElementById("alerts").replaceChildren(
    row("th", ["When", "Experiment", "Arm", "Change", "Samples late", "Verdict"]),
    ...alerts.slice(-20).reverse().map(alert => row("td", [
      when(alert.ts), alert.experiment, alert.arm ?? "all arms", alert.kind === "silence" ? "fell silent"
        : `${alert.kind === "spread" ? "spread " : ""}${number(alert.before)} → ${number(alert.after)}`,
      alert.delay_samples.toLocaleString("en"), verdicts.get(alert.id) ?? "being tested"])));
  return views.length === SHOWN ? `The first ${SHOWN}; filter for others.` : views.length ? "" : "No experiments.";
}

(async function follow() {
  document.getElementById("note").textContent = await refresh().catch(error => `Not updating: ${error.message}`);
  setTimeout(follow, 2000);
})();
