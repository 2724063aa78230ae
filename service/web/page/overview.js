// The first page: open incidents, what a search has found, and the experiments.

import {h} from "./vendor/preact.js";
import {count, whole} from "./format.js";
import {incidentTable} from "./incidents.js";
import {badge, figure, link, name, note, pager, place, section, table, when} from "./parts.js";

const UNANSWERED = "Its worker does not answer.";

export function overview(data) {
  const isSearch = Boolean(place().search?.trim());
  return [
    h("h1", {class: "unseen"}, isSearch ? "Search" : "Overview"),
    (data.open > 0 || (!isSearch && data.experiment_count > 0)) && openIncidents(data),
    isSearch && foundArms(data),
    section("experiments", "Experiments", data.experiment_count ? experiments(data) : note(
      isSearch ? "No experiment has that in its name." : "There are none yet. Declare one in the config file, or send a configure event.")),
  ];
}

function openIncidents({experiments, open}) {
  const incidents = experiments.flatMap(each => each.incidents ?? []);
  incidents.sort((a, b) => (b.severity === "critical") - (a.severity === "critical") || b.ts - a.ts);
  return section("incidents", "Open incidents",
    incidents.length > 0 && incidentTable(incidents, true),
    open > incidents.length && note(`${whole(open)} are open in all. Each experiment's page lists its own.`),
    !open && !incidents.length && note("None is open."));
}

const foundArms = ({arms, arm_count: total, unsearched}) => section("arms", "Arms and streams",
  arms.length ? table([
    ["Name", row => link(row, name(row.arm))],
    ["Experiment", row => link({experiment: row.experiment}, name(row.experiment))],
  ], arms) : note("None has that in its name."),
  total > arms.length && note(`These are the closest of ${whole(total)}.`),
  unsearched > 0 && note(`${count(unsearched, "partition")} gave no answer, so there may be more.`));

const experiments = data => [
  table([
    ["Name", row => link({experiment: row.name}, name(row.name))],
    ["Kind", row => row.kind ?? "–"],
    ["Summary", row => [
      row.open > 0 && row.kind !== "monitor" && [badge("warning", `${whole(row.open)} open`), " "],
      row.headline ?? UNANSWERED,
    ], "prose"],
    ["Arms", row => row.kind ? figure(whole(row.arms)) : "–", "numeric"],
    ["Trials", row => row.kind ? figure(whole(row.trials)) : "–", "numeric"],
    ["Latest trial", row => when(row.latest_ts)],
  ], data.experiments, row => row.name),
  pager("page", data.experiment_count, data.rows, "experiments"),
];
