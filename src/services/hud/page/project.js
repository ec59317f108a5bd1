// A project's tab.

import { html, svg } from "./dom.js";
import { driftCard } from "./drift.js";
import { filesCard } from "./files.js";
import { itemsCard } from "./items.js";
import { loopCard } from "./loop.js";
import { HOUR, ago, badge, card, columns, count, empty, heading, place, rate } from "./parts.js";
import { row, rows, skillsCard, switcher, tile, useRow } from "./parts.js";
import { timeline } from "./timeline.js";

/** @typedef {import("./parts.js").Verdicts} Verdicts */
/** @typedef {import("./timeline.js").HudEvent} HudEvent */
/** @typedef {Verdicts & {name: string, path: string, contexts: string, at: number}} Summary */
/**
 * @typedef {object} Details
 * @property {(Verdicts & {at: number})[]} hours
 * @property {import("./parts.js").Use[]} uses
 * @property {HudEvent[]} fills
 * @property {string[]} skills
 */
/** @typedef {import("./drift.js").Setup & {skills?: import("./items.js").Items}} Setup */

const DAY = { bars: 24, hoursEach: 1 };
const SPANS = new Map([
  ["24 hours", DAY],
  ["7 days", { bars: 28, hoursEach: 6 }],
  ["30 days", { bars: 30, hoursEach: 24 }],
]);
const VERDICTS = /** @type {const} */ (["pass", "warn", "fail"]);
// The marks at which the context-warning hook speaks.
const FILLING = 40;
const NEARLY_FULL = 70;

/**
 * @param {Verdicts[]} all
 * @returns {Verdicts}
 */
function sum(all) {
  const [pass = 0, warn = 0, fail = 0] = VERDICTS.map((verdict) => all.reduce((n, one) => n + one[verdict], 0));
  return { pass, warn, fail };
}

/** @param {Verdicts} verdicts */
function spelled({ pass, warn, fail }) {
  return `${pass.toLocaleString()} passed, ${warn.toLocaleString()} warned, ${fail.toLocaleString()} stopped`;
}

/** @param {Details["hours"]} hours */
function compliance(hours) {
  const span = place().get("span") ?? "24 hours";
  const { bars, hoursEach } = SPANS.get(span) ?? DAY;
  const step = hoursEach * HOUR;
  const first = (Math.floor(Date.now() / HOUR) + 1) * HOUR - bars * step;
  const buckets = Array.from({ length: bars }, (_, index) => {
    const start = first + index * step;
    return { start, ...sum(hours.filter(({ at }) => at >= start && at < start + step)) };
  });
  const tallest = Math.max(...buckets.map(({ pass, warn, fail }) => pass + warn + fail));
  const spans = switcher("Span of time", "span", [...SPANS.keys()]);
  if (tallest === 0) {
    const advice = 'Guards report each check here, once your manifest has `use "builtin:guards"`.';
    return card("Compliance", spans, empty("No verdicts in this span", advice));
  }
  const drawn = buckets.map((bucket, index) => {
    let y = 99;
    const parts = VERDICTS.filter((verdict) => bucket[verdict] > 0).map((verdict) => {
      // One stop among a thousand passes must still show.
      const height = Math.max(4, (bucket[verdict] / tallest) * 90);
      y -= height;
      return svg("rect", { class: verdict, x: index * 10 + 1, y, width: 8, height });
    });
    const title = svg("title", {}, `${new Date(bucket.start).toLocaleString()}: ${spelled(bucket)}`);
    return svg("g", {}, title, svg("rect", { class: "base", x: index * 10 + 1, y: 99, width: 8, height: 1 }), parts);
  });
  const total = sum(buckets);
  const frame = { viewBox: `0 0 ${bars * 10} 100`, preserveAspectRatio: "none" };
  return card(
    "Compliance",
    spans,
    svg("svg", { class: "chart", role: "img", "aria-label": spelled(total), ...frame }, drawn),
    html(
      "div.axis",
      {},
      html("span", {}, `${span} ago`),
      html("span", {}, html("b", {}, rate(total)), ` · ${spelled(total)}`),
      html("span", {}, "now"),
    ),
  );
}

/** @param {Details["uses"]} uses */
function guards(uses) {
  const judged = uses.filter((use) => VERDICTS.some((verdict) => verdict === use.type));
  const names = [...new Set(judged.map((use) => use.name))].sort();
  const items = names.map((name) => {
    const [pass, warn, fail] = VERDICTS.map((type) => judged.find((use) => use.name === name && use.type === type));
    return row(
      name,
      fail && badge("bad", `${fail.count} stopped`),
      warn && badge("warn", `${warn.count} warned`),
      pass && `${pass.count.toLocaleString()} passed`,
    );
  });
  return items.length > 0 && card("Guards", null, rows("Verdicts by guard", items));
}

/** @param {HudEvent | undefined} latest */
function fillTile(latest) {
  if (!latest) return tile("Context window", "–", "Shown after the first reply");
  const percent = Number(latest.data?.percent) || 0;
  const tone = percent >= NEARLY_FULL ? "bad" : percent >= FILLING ? "warn" : "plain";
  const note = html("span", {}, latest.source && `${latest.source}, `, ago(latest.at));
  return tile("Context window", `${percent}%`, note, tone);
}

/**
 * @param {Summary & Details} project
 * @param {Setup} setup
 * @param {string | undefined} explanation
 * @param {import("./timeline.js").Page} page
 * @param {import("./main.js").State} state
 */
export function projectView(project, setup, explanation, page, state) {
  const { managed, fanout, skills } = setup;
  const rules = project.uses.filter((use) => use.type === "instructions");
  const fired = project.uses.filter((use) => use.type === "skill").map((use) => use.name);
  const contexts = project.contexts.split(",").filter(Boolean);
  const workers = state.loops.filter((event) => event.project === project.name);
  const verdicts = project.pass + project.warn + project.fail;
  const isAtHome = project.path.startsWith(`${state.home}/`);
  const noRules = "Claude Code reports what it loads. Other clients show here when they read a rule's file.";
  return [
    heading(
      project.name,
      html("span.path", {}, isAtHome ? `~${project.path.slice(state.home.length)}` : project.path),
      html("ul.chips", { "aria-label": "Contexts" }, contexts.map((name) => html("li", {}, name))),
    ),
    html(
      "dl.tiles",
      {},
      tile("Compliance", rate(project), `${count(verdicts, "verdict")} in 24 h`),
      tile("Stopped", String(project.fail), `and ${project.warn} warned`, project.fail > 0 ? "bad" : "plain"),
      tile("Skills fired", String(fired.length), `of ${new Set([...project.skills, ...fired]).size} available`),
      fillTile(project.fills[0]),
    ),
    columns(
      [
        driftCard(setup, "ctrl init"),
        compliance(project.hours),
        timeline(page, state),
        skills && skills.items.length > 0 && itemsCard("Own skills by client", skills),
        fanout && fanout.items.length > 0 && itemsCard("Items by client", fanout),
        managed && filesCard(managed, explanation, project.path),
      ],
      [
        workers.length > 0 && loopCard("Loops", workers),
        card("Rules loaded", null, rules.length ? rows("Rules", rules.map(useRow)) : empty("None reported", noRules)),
        guards(project.uses),
        skillsCard(project.skills, project.uses),
      ],
    ),
  ];
}
