// A table of items by client.

import { html } from "./dom.js";
import { card, scroller } from "./parts.js";

/** @typedef {{clients: string[], items: {kind: string, name: string, via: (string | null)[]}[]}} Items */

/** How ctrl's own hooks are called. */
const SHIM = /"\S+\/ctrl-hook" (\S+).*/;

/**
 * Unfolding an item's name shows the file from which each client reads it.
 * @param {string} title
 * @param {Items} table
 */
export function itemsCard(title, { clients, items }) {
  const head = html("tr", {}, ["Item", ...clients].map((name) => html("th", { scope: "col" }, html("span", {}, name))));
  const bodies = items.map(({ kind, name, via }) => {
    const cells = via.map((file) => html(file ? "td.good" : "td", { "aria-label": file ?? "Not delivered" }, file ? "✓" : "–"));
    const label = html("summary", {}, html("small", {}, kind), html("span.name", {}, name.replace(SHIM, "ctrl hook $1")));
    const files = via.map((file, column) => file && html("li", {}, html("small", {}, clients[column]), html("span.name", {}, file)));
    return html(
      "tbody",
      { "data-key": `${kind} ${name}` },
      html("tr", {}, html("th", { scope: "row" }, html("details", {}, label)), cells),
      html("tr.where", {}, html("td", { colspan: clients.length + 1 }, html("ul", {}, files))),
    );
  });
  const hint = html("span.facts", {}, "Choose an item to see its files");
  return card(title, hint, scroller(title, html("table", {}, html("thead", {}, head), bodies)));
}
