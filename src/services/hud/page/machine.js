// The machine's tab.

import { html } from "./dom.js";
import { driftCard } from "./drift.js";
import { filesCard } from "./files.js";
import { graphCard } from "./graph.js";
import { itemsCard } from "./items.js";
import { ago, badge, card, columns, count, empty, heading, row, rows, skillsCard, tile } from "./parts.js";
import { eventList } from "./timeline.js";

/** @typedef {{number: number, time: string, command: string, created: number, updated: number, removed: number}} Generation */
/** @typedef {{host: string, this: boolean, generation: number, behind: number | null, drifted: number}} Peer */
/**
 * @typedef {object} Standing
 * @property {string} host
 * @property {Generation[] | null} generations
 * @property {Peer[] | null} [machines]
 * @property {import("./graph.js").Graph | null} [graph]
 */
/** @typedef {Standing & import("./drift.js").Setup} Survey */

/** @param {import("./drift.js").Plan | undefined} plan */
function driftTile(plan) {
  if (!plan) return tile("Drift", "–", "No manifest loads");
  const note = `${count(plan.places, "place")} as declared`;
  return plan.clean ? tile("Drift", "None", note, "good") : tile("Drift", count(plan.fileCount, "change"), note, "warn");
}

/** @param {Generation[]} all */
function generations(all) {
  const items = all.map(({ number, command, time, created, updated, removed }) => {
    const counts = Object.entries({ created, updated, removed }).filter(([, files]) => files > 0);
    return row(`${number} ${command}`, counts.map(([what, files]) => `${files} ${what}`).join(", "), ago(time));
  });
  const none = empty("Nothing applied yet", "`ctrl apply` makes the first generation.");
  return card("Generations", null, items.length > 0 ? rows("Generations", items) : none);
}

/** @param {Peer[]} peers */
function machines(peers) {
  const items = peers.map(({ host, generation, behind, drifted }) =>
    row(
      host,
      `generation ${generation}`,
      drifted > 0 && badge("bad", `${drifted} drifted`),
      behind === 0 && badge("good", "up to date"),
      behind ? badge("warn", `${behind} behind`) : null,
    ),
  );
  const none = empty("No other machine has reported", "Run `ctrl sync push` on each of them, and then `ctrl sync` on this one.");
  return card("Other machines", null, items.length > 0 ? rows("Other machines", items) : none);
}

/** @param {import("./items.js").Items} fanout */
function table(fanout) {
  const title = "Items by client";
  const none = empty("Nothing is fanned out", "Add `clients` and `fanout` to your manifest.");
  return fanout.items.length > 0 ? itemsCard(title, fanout) : card(title, null, none);
}

/**
 * @param {Survey} survey
 * @param {string | undefined} explanation
 * @param {import("./timeline.js").Page} page
 * @param {import("./main.js").State} state
 */
export function machineView(survey, explanation, page, state) {
  const { plan, managed, fanout, graph } = survey;
  const latest = survey.generations?.[0];
  const peers = (survey.machines ?? []).filter((peer) => !peer.this);
  const setUp = 'Start an agent, and its project gets a tab. That needs `use "builtin:hud"` in your manifest, and `ctrl apply`.';
  return [
    heading(survey.machines?.[0]?.host ?? survey.host, html("span.path", {}, plan?.manifest)),
    html(
      "dl.tiles",
      {},
      driftTile(plan),
      tile("Generation", latest ? String(latest.number) : "–", latest ? ago(latest.time) : "Nothing applied yet"),
      tile("Clients", String(fanout?.clients.length ?? 0), `${count(fanout?.items.length ?? 0, "item")} fanned out`),
      tile("Events", state.eventCount.toLocaleString(), `in ${count(state.projects.length, "project")}`),
    ),
    columns(
      [
        state.projects.length === 0 && html("section.card", {}, empty("No agent has reported yet", setUp)),
        driftCard(survey, "ctrl init --global"),
        managed && filesCard(managed, explanation, state.home),
        fanout && table(fanout),
        graph && graphCard(graph),
        page.events.length > 0 && card("Timeline", null, eventList(page, state)),
      ],
      [generations(survey.generations ?? []), machines(peers), skillsCard(state.inventory.skills, state.inventory.uses)],
    ),
  ];
}
