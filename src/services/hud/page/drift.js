// How the home or a project differs from its manifest.

import { html } from "./dom.js";
import { badge, card, coloured, count, empty, scroller } from "./parts.js";

/** @typedef {{path: string, state: string, conflict: boolean, edits: string, pending: string}} Drifted */
/** @typedef {{manifest: string, clean: boolean, places: number, summary: string, fileCount: number, files: Drifted[]}} Plan */
/**
 * @typedef {object} Setup
 * @property {{code: string, severity: string, message: string, hint?: string, origin?: string}[]} [diagnostics]
 * @property {Plan} [plan] It is missing, with all below, if the manifest does not load.
 * @property {string[]} [managed]
 * @property {import("./items.js").Items} [fanout]
 */

const UNFOLDED = 3;
const WAYS_OUT = "`ctrl capture PATH` takes an edit back to its source. `ctrl apply --force` overwrites it, with a backup.";

/**
 * @param {string} text
 * @param {[string, string, string]} meanings Of a plus, a minus, and an arrow between two values.
 */
function diff(text, [added, removed, arrow]) {
  const signs = [html("span.good", {}, `+ ${added}`), html("span.bad", {}, `- ${removed}`)];
  return text ? [html("p.legend", {}, signs, text.includes("→") && html("span", {}, arrow)), coloured(text)] : [];
}

/**
 * @param {Drifted} file
 * @param {number} index
 */
function drifted({ path, state, conflict, edits, pending }, index) {
  const summary = html("summary", {}, html("span.name", {}, path), badge(conflict ? "bad" : "warn", state));
  const diffs = html(
    "div",
    {},
    diff(edits, ["in your file, and not declared", "declared, and not in your file", "declared → yours"]),
    diff(pending, ["apply will add it", "apply will remove it", "now → after apply"]),
  );
  return html("details", { "data-key": path, open: index < UNFOLDED && "" }, summary, scroller(path, diffs));
}

/**
 * @param {Setup} setup
 * @param {string} start How to get a manifest.
 */
export function driftCard({ plan, diagnostics }, start) {
  if (!diagnostics) return null;
  if (diagnostics.some(({ code }) => code === "ctrl::manifest::not_found")) {
    return card("Drift", null, empty("No manifest yet", `Start one with \`${start}\`, then run \`ctrl apply\`.`));
  }
  const problems = diagnostics.map(({ severity, message, hint, origin }) => {
    const tone = severity === "error" ? "bad" : severity === "warning" ? "warn" : "plain";
    return html("li", {}, badge(tone, severity), html("span", {}, message, html("small", {}, origin, origin && " ", hint)));
  });
  const listed = html("ul.problems", {}, problems);
  if (!plan) return card("Drift", badge("bad", "unknown"), listed);
  const files = plan.files.map(drifted);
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
