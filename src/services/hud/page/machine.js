// The machine's tab.

import { html } from "./dom.js";
import { graphCard } from "./graph.js";
import { ago, badge, card, columns, count, empty, heading, row, rows, scroller, skillsCard, tile } from "./parts.js";
import { eventList } from "./timeline.js";

/** @typedef {{path: string, state: string, conflict: boolean, diff: string}} Drifted */
/** @typedef {{manifest: string, clean: boolean, places: number, summary: string, fileCount: number, files: Drifted[]}} Plan */
/** @typedef {{number: number, time: string, command: string, created: number, updated: number, removed: number}} Generation */
/** @typedef {{host: string, this: boolean, generation: number, behind: number | null, drifted: number}} Peer */
/** @typedef {{clients: string[], items: {kind: string, name: string, via: (string | null)[]}[]}} Fanout */
/**
 * @typedef {object} Survey
 * @property {string} host
 * @property {{code: string, severity: string, message: string, hint?: string, origin?: string}[]} diagnostics
 * @property {Generation[] | null} generations
 * @property {Plan} [plan] It is missing, with all below, if the manifest does not load.
 * @property {Peer[] | null} [machines]
 * @property {Fanout} [fanout]
 * @property {import("./graph.js").Graph | null} [graph]
 */

const ESCAPE = "\u001b[";
const UNFOLDED = 3;
const WAYS_OUT = "`ctrl capture PATH` takes an edit back to its source. `ctrl apply --force` overwrites it, with a backup.";
/** How ctrl's own hooks are called. */
const SHIM = /"\S+\/ctrl-hook" (\S+).*/;

/**
 * A diff arrives as the terminal gets it. Each colour's number becomes a class.
 * @param {string} diff
 */
function coloured(diff) {
  const [plain, ...pieces] = diff.trimEnd().split(ESCAPE);
  const spans = pieces.map((piece) => {
    const end = piece.indexOf("m");
    return html(`span.ansi-${Number(piece.slice(0, end))}`, {}, piece.slice(end + 1));
  });
  return html("pre.diff", {}, plain, spans);
}

/** @param {Survey} survey */
function drift({ plan, diagnostics }) {
  if (diagnostics.some(({ code }) => code === "ctrl::manifest::not_found")) {
    return card("Drift", null, empty("No manifest yet", "Start one with `ctrl init --global`, then run `ctrl apply`."));
  }
  const problems = diagnostics.map(({ severity, message, hint, origin }) => {
    const tone = severity === "error" ? "bad" : severity === "warning" ? "warn" : "plain";
    return html("li", {}, badge(tone, severity), html("span", {}, message, html("small", {}, origin, origin && " ", hint)));
  });
  const listed = html("ul.problems", {}, problems);
  if (!plan) return card("Drift", badge("bad", "unknown"), listed);
  const files = plan.files.map(({ path, state, conflict, diff }, index) => {
    const summary = html("summary", {}, html("span.name", {}, path), badge(conflict ? "bad" : "warn", state));
    return html("details", { "data-key": path, open: index < UNFOLDED && "" }, summary, scroller(path, coloured(diff)));
  });
  const unlisted = plan.fileCount - files.length;
  return card(
    "Drift",
    badge(plan.clean ? "good" : "warn", plan.clean ? "clean" : "drifted"),
    files.length > 0 && scroller("Changes", html("div.changes", {}, files)),
    unlisted > 0 && empty(`And ${count(unlisted, "more change")}`, "`ctrl plan` shows them all."),
    plan.clean
      ? empty("No drift", "Everything is as the manifest declares.")
      : empty(plan.summary, plan.files.some(({ conflict }) => conflict) ? WAYS_OUT : "`ctrl apply` converges."),
    problems.length > 0 && html("details", {}, html("summary", {}, count(problems.length, "remark")), listed),
  );
}

/** @param {Plan | undefined} plan */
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

/** @param {Fanout} fanout */
function table({ clients, items }) {
  const title = "Items by client";
  if (items.length === 0) {
    return card(title, null, empty("Nothing is fanned out", "Add `clients` and `fanout` to your manifest."));
  }
  const head = html("tr", {}, ["Item", ...clients].map((name) => html("th", { scope: "col" }, html("span", {}, name))));
  const body = items.map(({ kind, name, via }) => {
    const cells = via.map((file) => {
      const meaning = file ?? "Not delivered";
      return html(file ? "td.good" : "td", { title: meaning, "aria-label": meaning }, file ? "✓" : "–");
    });
    const label = html("span.name", {}, name.replace(SHIM, "ctrl hook $1"));
    return html("tr", {}, html("th", { scope: "row", title: name }, html("small", {}, kind), label), cells);
  });
  return card(title, null, scroller(title, html("table", {}, html("thead", {}, head), html("tbody", {}, body))));
}

/**
 * @param {Survey} survey
 * @param {import("./timeline.js").HudEvent[]} events
 * @param {import("./main.js").State} state
 */
export function machineView(survey, events, state) {
  const { plan, fanout, graph } = survey;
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
        drift(survey),
        fanout && table(fanout),
        graph && graphCard(graph),
        events.length > 0 && card("Timeline", null, eventList(events)),
      ],
      [generations(survey.generations ?? []), machines(peers), skillsCard(state.inventory.skills, state.inventory.uses)],
    ),
  ];
}
