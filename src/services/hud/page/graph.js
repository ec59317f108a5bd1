// The resource graph: what waits for what, in columns from left to right.

import { html, svg } from "./dom.js";
import { card, count, empty, row, rows, scroller } from "./parts.js";

/** @typedef {{id: number, label: string, origin: string}} Resource */
/** @typedef {{nodes: Resource[], edges: {from: number, to: number, reason: string}[]}} Graph */

const BOX = { width: 220, height: 44 };
const GAP = { x: 70, y: 12 };
const MOST_CHARACTERS = 28;

/** @param {string} text */
function shortened(text) {
  if (text.length <= MOST_CHARACTERS) return text;
  // A node's kind and the end of its path say the most.
  const kind = text.match(/^\w{1,9}[ :]/)?.[0] ?? "";
  return `${kind}…${text.slice(kind.length + 1 - MOST_CHARACTERS)}`;
}

/** @param {Graph} graph Each node comes after those that it waits for. */
function drawing({ nodes, edges }) {
  /** @type {Map<number, {column: number, x: number, y: number}>} */
  const places = new Map();
  /** @type {number[]} How many boxes each column holds. */
  const filled = [];
  const boxes = nodes.map(({ id, label, origin }) => {
    const after = edges.filter(({ to }) => to === id).map(({ from }) => (places.get(from)?.column ?? 0) + 1);
    const column = Math.max(0, ...after);
    const line = filled[column] ?? 0;
    filled[column] = line + 1;
    const [x, y] = [column * (BOX.width + GAP.x) + 1, line * (BOX.height + GAP.y) + 1];
    places.set(id, { column, x, y });
    return svg(
      "g",
      {},
      svg("title", {}, `${label}\n${origin}`),
      svg("rect", { x, y, rx: 8, ...BOX }),
      svg("text", { x: x + 10, y: y + 19 }, shortened(label)),
      svg("text", { class: "note", x: x + 10, y: y + 35 }, shortened(origin)),
    );
  });
  const arrows = edges.map(({ from, to, reason }) => {
    const [start, end] = [places.get(from), places.get(to)];
    if (!start || !end) return null;
    const [x1, y1, x2, y2] = [start.x + BOX.width, start.y + BOX.height / 2, end.x, end.y + BOX.height / 2];
    const d = `M${x1} ${y1}C${x1 + 35} ${y1} ${x2 - 35} ${y2} ${x2} ${y2}m-6 -4l6 4l-6 4`;
    return svg("g", {}, svg("path", { d }), svg("text", { class: "note", x: x2 - 54, y: y2 - 7 }, reason));
  });
  const width = filled.length * (BOX.width + GAP.x) - GAP.x + 2;
  const height = Math.max(...filled) * (BOX.height + GAP.y) - GAP.y + 2;
  return scroller("Dependencies", svg("svg", { class: "graph", width, height }, arrows, boxes));
}

/** @param {Graph} graph */
export function graphCard({ nodes, edges }) {
  const joined = new Set(edges.flatMap(({ from, to }) => [from, to]));
  const labels = new Map(nodes.map(({ id, label }) => [id, label]));
  // The drawing shortens names, so the list has each in full.
  const listed = nodes.map(({ id, label, origin }) => {
    const earlier = edges.filter(({ to }) => to === id).map(({ from }) => labels.get(from));
    return row(label, earlier.length > 0 ? `${origin}, after ${earlier.join(", ")}` : origin);
  });
  const summary = html("summary", {}, "All resources, and where they are declared");
  return card(
    "Resource graph",
    html("span.facts", {}, count(nodes.length, "resource")),
    joined.size > 0 && drawing({ nodes: nodes.filter(({ id }) => joined.has(id)), edges }),
    nodes.length > 0 && html("details", { open: joined.size === 0 && "" }, summary, rows("Resources", listed)),
    nodes.length === 0 && empty("The manifest declares nothing", "`ctrl adopt` brings in what you have."),
  );
}
