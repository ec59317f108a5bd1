// An agent loop's queue and current iteration.

import { html } from "./dom.js";
import { ago, badge, card, empty, heading, rows, withCode } from "./parts.js";

/** @typedef {import("./timeline.js").HudEvent} HudEvent */

const EXAMPLE = `ctrl hud emit loop Started --data '{"state": "running", "iteration": 1}'`;

/** @type {Map<string, import("./parts.js").Tone>} */
const TONES = new Map([
  ["running", "good"],
  ["failed", "bad"],
  ["stopped", "warn"],
]);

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

/**
 * @param {string} title
 * @param {HudEvent} event
 */
export function loopCard(title, event) {
  const { state, iteration, iterations, current, queue } = event.data ?? {};
  const waiting = Array.isArray(queue) ? queue.map((item) => html("li", {}, task(item))) : [];
  const step = text(iteration) && `Iteration ${text(iteration)}${text(iterations) && ` of ${text(iterations)}`}`;
  return card(
    title,
    text(state) && badge(TONES.get(state) ?? "plain", text(state)),
    html(
      "div.iteration",
      {},
      html("p.axis", {}, html("span", {}, step), ago(event.at)),
      step && text(iterations) && html("progress", { value: text(iteration), max: text(iterations), "aria-label": step }),
      current && html("strong", {}, task(current)),
      event.message && html("p.what", {}, withCode(event.message)),
    ),
    Array.isArray(queue) && html("h3", {}, waiting.length > 0 ? "Queue" : "The queue is empty"),
    waiting.length > 0 && rows("Queue", waiting),
  );
}

/** @param {HudEvent[]} loops The latest event of each project's. */
export function loopView(loops) {
  const advice = `\`shft afk\` reports here as it works through a backlog. So can any script: \`${EXAMPLE}\``;
  return [
    heading("Loops", html("span.path", {}, "The latest in each project")),
    loops.length > 0
      ? html("div.loops", {}, loops.map((event) => loopCard(event.project, event)))
      : html("section.card", {}, empty("No loop has reported yet", advice)),
  ];
}
