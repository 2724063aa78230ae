// A chart of spans over time, drawn by uPlot, with the same figures as a table.

import {Component, createRef, h} from "./vendor/preact.js";
import {CLOCK, DATE, number, time, timeParts, whole, zone} from "./format.js";
import {drawMarks, marksOf} from "./marks.js";
import {figure, name, table, when} from "./parts.js";

const HEIGHT = 230, FONT = "12px system-ui, sans-serif", DIGIT_WIDTH = 7.6;
const WIDEN_GAPS = 2;  // in a join, a null also covers the other lines' times beside it
const BAND = ["expected", "low", "high"];

export const colourOf = index => index == null ? "others" : `line-${index}`;
const paint = colour => getComputedStyle(document.documentElement).getPropertyValue(`--${colour}`);

const labelOf = line => line.name ?? "all others";

// A span is a point at its middle. One that begins or ends a stretch also reaches its own edge, so
// that a change is drawn as a step.
function points(spans, keys) {
  const {start, end, pauses, segment = []} = spans;
  const endsAfter = i => i < 0 || i === start.length - 1 || segment[i] !== segment[i + 1];
  const rowAt = new Map();  // by time; null breaks the line
  start.forEach((first, i) => {
    const own = [(first + end[i]) / 2, endsAfter(i - 1) && first, endsAfter(i) && end[i]];
    for (const ts of own) if (ts !== false && !pauses.some(([from, to]) => from < ts && ts < to)) rowAt.set(ts, i);
  });
  for (const [from, to] of pauses) {
    rowAt.set(from, start.findLastIndex(ts => ts <= from)).set((from + to) / 2, null).set(to, end.findIndex(ts => ts >= to));
  }
  const times = [...rowAt.keys()].sort((a, b) => a - b);
  return [times, ...keys.map(key => times.map(ts => spans[key][rowAt.get(ts)] ?? null))];
}

function dataOf({lines, hasBand, isShare}) {
  if (hasBand) return points(lines[0].spans, ["value", ...BAND]);
  const data = uPlot.join(lines.map(line => points(line.spans, ["value"])), lines.map(() => [0, WIDEN_GAPS]));
  for (let line = 2; isShare && line < data.length; line++) {  // they are stacked
    data[line] = data[line].map((share, i) => share == null ? share : share + data[line - 1][i]);
  }
  return data;
}

// It holds every value. A young stream's band is very wide, and may be cut off.
function valueRange({lines, hasBand, isRate, isShare}) {
  if (isShare) return [0, 1];
  const known = key => lines.flatMap(line => line.spans[key]).filter(value => value != null);
  const ends = known("value");
  if (hasBand && known("low").length) {
    const inward = values => values[Math.floor(values.length / 10)];
    ends.push(inward(known("low").sort((a, b) => a - b)), inward(known("high").sort((a, b) => b - a)));
  }
  if (!ends.length) return [0, 1];
  const least = Math.min(...ends), most = Math.max(...ends);
  const margin = 0.1 * (most - least || Math.abs(most) || 1);
  const low = least >= 0 && least < most / 2 ? 0 : least - margin, high = most + margin;
  return [least >= 0 ? Math.max(0, low) : low, isRate && most <= 1 ? Math.min(1, high) : high];
}

function timeLabels(_, ticks, __, ___, step) {
  if (step >= 86400) return ticks.map(ts => timeParts(ts, DATE));
  const parts = {...CLOCK, ...(step < 60 && {second: "2-digit"}), ...(step < 1 && {fractionalSecondDigits: 3})};
  const dates = ticks.map(ts => timeParts(ts, DATE));
  return ticks.map((ts, i) => timeParts(ts, parts).replace(",", ".") + (dates[i] === dates[i - 1] ? "" : `\n${dates[i]}`));
}

export class Chart extends Component {
  holder = createRef();
  state = {isListed: false, pointer: null};

  componentDidMount() {
    this.draw();
    this.resizing = new ResizeObserver(() => this.plot.setSize(this.size()));
    this.resizing.observe(this.holder.current);
  }

  componentDidUpdate(before) {
    if (before !== this.props) this.draw();
  }

  componentWillUnmount() {
    this.resizing.disconnect();
    this.plot.destroy();
  }

  size() {
    return {width: this.holder.current.clientWidth, height: HEIGHT};
  }

  draw() {
    const {lines, isRate} = this.props, data = dataOf(this.props);
    const look = JSON.stringify([lines.map(labelOf), isRate, zone(), paint("text")]);
    if (look === this.look) return this.plot.setData(data);
    this.look = look;
    this.plot?.destroy();
    this.plot = this.holder.current.plot = new uPlot(this.options(), data, this.holder.current);
  }

  options() {
    const {lines, hasBand, isRate, isShare} = this.props;
    const axis = {font: FONT, stroke: paint("faint"), grid: {stroke: paint("rule"), width: 1}, ticks: {show: false}};
    const hidden = {points: {show: false}};
    // A lone point has no line, so it gets a dot.
    const lone = (plot, series) => {
      const drawn = [...plot.data[series].keys()].filter(i => plot.data[series][i] !== undefined);
      const has = at => plot.data[series][drawn[at]] != null;
      return drawn.filter((_, at) => has(at) && !has(at - 1) && !has(at + 1));
    };
    const area = line => `${paint(line.colour)}b0`;
    const series = lines.map((line, i) => ({
      label: labelOf(line), stroke: paint(line.colour), width: isShare ? 0 : 2, fill: isShare && i === 0 ? area(line) : undefined,
      points: {show: true, size: 6, fill: paint(line.colour), filter: lone},
    }));
    const stack = isShare ? lines.slice(1).map((line, i) => ({series: [i + 2, i + 1], fill: area(line)})) : [];
    if (hasBand) series.push(...BAND.map((label, i) => ({label, ...hidden, stroke: paint("faint"), width: i ? 0 : 1, dash: [4, 3]})));
    return {
      ...this.size(),
      padding: [16, 24, 0, 0],
      tzDate: ts => uPlot.tzDate(new Date(1000 * ts), zone()),
      legend: {show: false},
      cursor: {y: false, drag: {x: false}, points: {show: false}},
      series: [{}, ...series],
      bands: hasBand ? [{series: [4, 3], fill: paint("band")}] : stack,
      scales: {
        x: {range: () => { const {start, end} = this.props.window; return start < end ? [start, end] : [start - 30, end + 30]; }},
        y: {range: () => valueRange(this.props)},
      },
      axes: [
        {...axis, space: 100, size: 42, values: timeLabels},
        {...axis, space: 34, size: (_, labels) => 14 + DIGIT_WIDTH * Math.max(3, ...(labels ?? []).map(label => label.length)),
         values: (_, ticks, __, ___, step) => ticks.map(value => number(value, {isRate, apart: step}))},
      ],
      hooks: {
        [isShare ? "draw" : "drawAxes"]: [plot => drawMarks(plot, plot.marks = marksOf(this.props), paint, FONT)],
        setCursor: [plot => this.setState({pointer: plot.cursor.left >= 0 ? plot.posToVal(plot.cursor.left, "x") : null})],
      },
    };
  }

  render({id, title, lines, hasBand, isRate}, {isListed, pointer}) {
    const [low, high] = valueRange(this.props), show = value => figure(number(value, {isRate, apart: (high - low) / 4}));
    const key = (colour, ...children) => h("li", null, h("i", {class: `swatch ${colour}`}), ...children);
    const at = (spans, field) => pointer != null && [" ", show(spans[field][nearest(spans, pointer)])];
    const marks = new Map(marksOf(this.props).map(mark => [mark.kind, mark.meaning]));
    return h("figure", {"data-chart": id},
      h("figcaption", null, h("span", null, title), h("span", {class: "note"}, pointer == null ? zone() : time(pointer))),
      h("div", {ref: this.holder, class: "plot", role: "img", "aria-label": "A chart. Its figures follow as a table."}),
      h("ul", {class: "key"},
        lines.map(line => key(line.colour, hasBand ? "seen" : name(labelOf(line)), at(line.spans, "value"))),
        hasBand && key("band", "expected", at(lines[0].spans, "expected")),
        [...marks].map(([kind, meaning]) => key(kind, meaning))),
      h("details", {onToggle: event => this.setState({isListed: event.target.open})},
        h("summary", null, "Figures"),
        isListed && h("div", {class: "listing", tabIndex: 0}, listing(lines, hasBand, show))));
  }
}

function nearest({start, end}, ts) {
  const distances = start.map((first, i) => Math.max(first - ts, ts - end[i]));
  return distances.indexOf(Math.min(...distances));
}

function listing(lines, hasBand, show) {
  const rows = lines.flatMap(line => line.spans.start.map((_, i) => ({line, of: key => line.spans[key][i]})).reverse());
  return table([
    !hasBand && ["Arm", row => name(labelOf(row.line))],
    ["Up to", row => when(row.of("end"))],
    ["Trials", row => figure(whole(row.of("trials"))), "numeric"],
    ["Seen", row => show(row.of("value")), "numeric"],
    hasBand && ["Expected", row => row.of("low") == null ? "–" : [show(row.of("low")), " to ", show(row.of("high"))], "numeric"],
  ], rows);
}
