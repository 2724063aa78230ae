// Follows the address, asks the server every two seconds, and says so when it gets no answer.

import {h, render} from "./vendor/preact.js";
import {experimentPage} from "./experiment.js";
import {duration, otherZone, switchZone, time, zone} from "./format.js";
import {overview} from "./overview.js";
import {href, link, note, place, searchBox} from "./parts.js";

const PAUSE_MS = 2000, PATIENCE_MS = 6000;

let shown = null;  // the last answer: its `view`, its `data`, and the time `at` which it came
let problem = null, needsToken = false, isHeld = false;
let latestRequest = 0, timer;

const token = () => sessionStorage.token ?? localStorage.token;

async function ask(path) {
  // A header holds bytes, and the server compares them with the token's UTF-8.
  const bytes = String.fromCharCode(...new TextEncoder().encode(token()));
  const headers = token() ? {Authorization: `Bearer ${bytes}`} : {};
  try {
    const reply = await fetch(path, {headers, cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS)});
    const isOurs = reply.headers.get("content-type") === "application/json";
    const body = isOurs ? await reply.json() : {};
    if (reply.ok && isOurs) return body.missing ? {missing: body.missing} : {data: body};
    if (reply.status === 401) return {isRefused: true};
    if (isOurs && [404, 422].includes(reply.status)) return {missing: body.detail};
    return {failure: body.detail ?? `the server, or a proxy before it, answers with HTTP ${reply.status}`};
  } catch {
    return {failure: "the server does not answer"};
  }
}

async function refresh() {
  clearTimeout(timer);
  const request = ++latestRequest, {find, search, ...rest} = place(), isOverview = rest.experiment == null;
  const query = new URLSearchParams({...rest, search: (isOverview ? search : find) ?? ""});
  const {data, missing, isRefused, failure} = await ask(`console/${isOverview ? "overview" : "experiment"}?${query}`);
  if (request !== latestRequest) return;
  const isFirst = !shown;
  isHeld = !isFirst && !getSelection().isCollapsed;  // new figures would end the selection
  [problem, needsToken] = [failure, Boolean(isRefused)];
  if (needsToken) shown = null;
  else timer = setTimeout(refresh, PAUSE_MS);
  if ((data || missing) && !isHeld) {
    const view = missing ? missingPage : isOverview ? overview : experimentPage;
    shown = {view, data: data ?? missing, at: Date.now() / 1000};
  }
  show();
  if (isFirst) document.getElementById(location.hash.slice(1))?.scrollIntoView();
}

function go(parameters) {
  const isSamePage = parameters.experiment === place().experiment;
  history[isSamePage ? "replaceState" : "pushState"](null, "", href(parameters));
  refresh();
}

const missingPage = reason => [h("h1", null, "Not found"), note(`${reason}.`), link({}, "Go to the overview")];

function signIn() {
  const submit = event => {
    event.preventDefault();
    const {token, remember} = event.target.elements;
    forgetToken();
    (remember.checked ? localStorage : sessionStorage).token = token.value.trim();
    refresh();
  };
  return h("form", {id: "sign-in", onSubmit: submit},
    h("h1", null, "Enter the token"),
    note("It is the value of DRIFTARM_TOKEN on the server."),
    token() && h("p", {role: "alert"}, "The server refused that token."),
    h("label", null, "Token", h("input", {name: "token", type: "password", required: true, autofocus: true})),
    h("label", null, h("input", {name: "remember", type: "checkbox"}), " Remember it in this browser"),
    h("button", null, "Sign in"));
}

function forgetToken() {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem("token");
}

function staleBanner() {
  const since = shown && `This page is stale: it is from ${time(shown.at)}, ${duration(Date.now() / 1000 - shown.at)} ago. `;
  return h("p", {id: "stale", role: "alert"}, since, `It cannot be ${shown ? "updated" : "loaded"}, since ${problem}. Trying again.`);
}

function show() {
  const {experiment, arm, alert, search} = place();
  const button = (text, act) => h("button", {onClick: () => { act(); refresh(); }}, text);
  const state = problem ? "Not live" : isHeld ? "Paused while text is selected" : shown && "Live";
  document.title = [problem && "Stale", alert ?? arm, experiment, "driftarm"].filter(Boolean).join(" · ");
  render([
    h("header", null,
      h("a", {class: "brand", href: href({})}, "driftarm"),
      !needsToken && [
        searchBox("Search experiments and streams", search, search => go({search})),
        h("span", {id: "state", class: state === "Live" ? "live" : ""}, state),
        otherZone() !== zone() && button(`Use ${otherZone()}`, switchZone),
        token() && button("Sign out", forgetToken),
      ]),
    problem && staleBanner(),
    h("main", {class: problem ? "stale" : ""}, needsToken ? signIn() : shown?.view(shown.data, go)),
  ], document.getElementById("console"));
}

addEventListener("popstate", refresh);
document.addEventListener("visibilitychange", refresh);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", show);
show();
refresh();
