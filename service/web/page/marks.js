// What a chart shows beside its lines: incidents, refuted alerts, and the history's changes.

import {event} from "./incidents.js";

const MEANINGS = {incident: "incident", refuted: "refuted alert", edit: "operator's change"};
const DASHES = {incident: [], refuted: [2, 3], edit: [6, 3]};
const LABEL_LENGTH = 32;

export function marksOf({incidents, marks, window, hasBand}) {
  const alerts = incidents.map(each => each.state === "refuted"
    ? {kind: "refuted", from: each.change_ts, to: each.change_ts, label: "refuted"}
    : {
      kind: "incident", from: each.change_ts, to: each.state === "open" ? Infinity : each.ended_ts ?? each.ts,
      label: hasBand && each.arm != null ? event(each) : `${each.arm ?? "all arms"} ${event(each)}`,
    });
  const edits = marks.map(each => ({kind: "edit", from: each.ts, to: each.ts, label: each.text}));
  return [...alerts, ...edits]
    .filter(mark => mark.from <= window.end && mark.to >= window.start)
    .map(mark => ({...mark, meaning: MEANINGS[mark.kind]}))
    .sort((a, b) => a.from - b.from);
}

export function drawMarks(plot, marks, paint, font) {
  const {ctx, bbox: {left, top, width, height}} = plot, scale = uPlot.pxRatio;
  const x = ts => Math.min(left + width, Math.max(left, plot.valToPos(ts, "x", true)));
  const shade = new Path2D();  // one path, so that overlaps are no darker
  let labelledUpTo = -Infinity;
  ctx.save();
  Object.assign(ctx, {font: font.replace(/\d+/, size => size * scale), lineWidth: scale, textAlign: "left", textBaseline: "bottom"});
  for (const {kind, from, to, label} of marks) {
    shade.rect(x(from), top, x(to) - x(from), height);
    ctx.strokeStyle = ctx.fillStyle = paint(kind);
    ctx.setLineDash(DASHES[kind].map(length => length * scale));
    if (from >= plot.scales.x.min) ctx.stroke(new Path2D(`M${x(from)} ${top}v${height}`));
    const text = label.length > LABEL_LENGTH ? `${label.slice(0, LABEL_LENGTH)}…` : label;
    const length = ctx.measureText(text).width, start = Math.min(x(from), left + width - length);
    if (start > labelledUpTo) {
      ctx.fillText(text, start, top - scale);
      labelledUpTo = start + length + 6 * scale;
    }
  }
  ctx.fillStyle = paint("shade");
  ctx.fill(shade);
  ctx.restore();
}
