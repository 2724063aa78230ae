// What all views are made of. Names come from users, and Preact makes them text nodes only.

import {h} from "./vendor/preact.js";
import {time, whole} from "./format.js";

export const place = () => Object.fromEntries(new URLSearchParams(location.search));

export function href(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value != null && value !== "");
  return given.length ? `?${new URLSearchParams(given)}` : location.pathname;
}

export const link = (parameters, ...children) => h("a", {href: href(parameters)}, ...children);
export const name = text => h("bdi", {class: "name"}, text);
export const figure = text => h("span", {class: "figure"}, text);
export const when = ts => figure(time(ts));
export const badge = (kind, text = kind) => h("span", {class: `badge ${kind}`}, text);
export const note = (...children) => h("p", {class: "note"}, ...children);

export const section = (id, title, ...children) =>
  h("section", {id, key: id, "aria-labelledby": `${id}-title`}, h("h2", {id: `${id}-title`}, title), ...children);

// A column is its heading, a function from a row to its cell, and perhaps a class.
export function table(columns, rows, keyOf = (_, index) => index) {
  const shown = columns.filter(Boolean);
  const cells = row => shown.map(([title, cell, kind]) =>
    h("td", {class: kind, "data-title": title}, h("span", null, cell(row))));
  return h("table", null,
    h("thead", null, h("tr", null, shown.map(([title, , kind]) => h("th", {class: kind, scope: "col"}, title)))),
    h("tbody", null, rows.map((row, index) => h("tr", {key: keyOf(row, index)}, cells(row)))));
}

// The page's number is in this parameter of the address.
export function pager(parameter, total, rows, anchor) {
  const page = Number(place()[parameter] ?? 0), first = page * rows;
  const to = (number, text) => h("a", {href: `${href({...place(), [parameter]: number || null})}#${anchor}`}, text);
  return (total > rows || page > 0) && h("nav", {class: "pager", "aria-label": `Pages of ${anchor}`},
    first < total && h("span", null, `${whole(first + 1)} to ${whole(Math.min(total, first + rows))} of ${whole(total)}`),
    page > 0 && to(Math.min(page - 1, Math.floor(total / rows)), "Previous"),
    first + rows < total && to(page + 1, "Next"));
}

export const searchBox = (label, value, onText) => h("input", {
  type: "search", value: value ?? "", placeholder: label, "aria-label": label, maxLength: 256,
  autocomplete: "off", spellcheck: false, onInput: event => onText(event.target.value),
});
