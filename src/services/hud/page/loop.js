// Agent loops: a row for each worker, and the queue.

import { html } from "./dom.js";
import { ago, badge, card, empty, heading, rows, withCode } from "./parts.js";

/** @typedef {import("./timeline.js").HudEvent} HudEvent */

const EXAMPLE = `ctrl hud emit loop Started --data '{"state": "running", "iteration": 1}'`;

/** @type {Map<string, import("./parts.js").Tone>} */
const TONES = new Map([
  ["running", "good"],
  ["failed", "bad"],
  ["killed", "bad"],
  ["stopped", "warn"],
]);
/** The results of an iteration that are neither a pass nor the agent's failure. */
const GIVEN_BACK = ["declined", "interrupted", "lost"];

/**
 * Any producer may send a loop's event, so no field of it is relied on.
 * @param {unknown} value
 */
function text(value) {
  return typeof value === "string" || typeof value === "number" ? String(value) : "";
}

/** @param {{id?: unknown, title?: unknown} | null} task */
function task(task) {
  return html("span.task", {}, html("span.name", {}, text(task?.id)), text(task?.title));
}

/** @param {{id?: unknown, title?: unknown, result?: unknown, reason?: unknown} | null} ended */
function outcome(ended) {
  const result = text(ended?.result);
  const tone = result === "passed" ? "good" : GIVEN_BACK.includes(result) ? "warn" : "bad";
  return html("li", {}, badge(tone, result), " ", task(ended), html("small", {}, text(ended?.reason)));
}

/** @param {HudEvent} event A worker's latest. */
function worker(event) {
  const { worker: id, state, iteration, iterations, current, outcomes } = event.data ?? {};
  const step = text(iteration) && `Iteration ${text(iteration)}${text(iterations) && ` of ${text(iterations)}`}`;
  const message = state === "killed" ? `It ended without a word. Its last step: ${event.message}` : event.message;
  return html(
    "li.iteration",
    { "data-key": text(id) },
    html(
      "p.axis",
      {},
      text(state) && badge(TONES.get(state) ?? "plain", text(state)),
      text(id) && html("span.name", {}, text(id)),
      html("span", {}, step),
      ago(event.at),
    ),
    state === "running" && step && text(iterations) &&
      html("progress", { value: text(iteration), max: text(iterations), "aria-label": step }),
    current && html("strong", {}, task(current)),
    message && html("p.what", {}, withCode(message)),
    Array.isArray(outcomes) && outcomes.length > 0 && html("ul.outcomes", { "aria-label": "Outcomes" }, outcomes.map(outcome)),
  );
}

/**
 * @param {string} title
 * @param {HudEvent[]} workers The latest event of each, in one project.
 */
export function loopCard(title, workers) {
  const running = workers.filter((event) => event.data?.state === "running");
  // They share a backlog, so the one that spoke last knows best what is left of it.
  const queue = (running.length > 0 ? running : workers).toSorted((a, b) => b.id - a.id)[0]?.data?.queue;
  const waiting = Array.isArray(queue) ? queue.map((item) => html("li", {}, task(item))) : [];
  return card(
    title,
    badge(running.length > 0 ? "good" : "plain", `${running.length} running`),
    html("ul", { "aria-label": "Workers" }, workers.map(worker)),
    Array.isArray(queue) && html("h3", {}, waiting.length > 0 ? "Queue" : "The queue is empty"),
    waiting.length > 0 && rows("Queue", waiting),
  );
}

/** @param {HudEvent[]} loops The latest event of each worker. */
export function loopView(loops) {
  const advice = `\`shft afk\` reports here as it works through a backlog. So can any script: \`${EXAMPLE}\``;
  const projects = [...new Set(loops.map((event) => event.project))];
  const cards = projects.map((name) => loopCard(name, loops.filter((event) => event.project === name)));
  return [
    heading("Loops", html("span.path", {}, "The workers of each project")),
    loops.length > 0 ? html("div.loops", {}, cards) : html("section.card", {}, empty("No loop has reported yet", advice)),
  ];
}
