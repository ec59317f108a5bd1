// The files that ctrl manages, and why each exists.

import { html } from "./dom.js";
import { card, coloured, count, empty, link, place, rows } from "./parts.js";

const MOST_LISTED = 200;

/**
 * @param {string[]} paths
 * @param {string | undefined} explanation What `ctrl explain` says of the file that the address names.
 * @param {string} root How a path that is typed in full starts.
 */
export function filesCard(paths, explanation, root) {
  const [typed, chosen] = [place().get("find") ?? "", place().get("file")];
  const words = typed.replaceAll(`${root}/`, "").toLowerCase().split(/\s+/);
  const found = paths.filter((path) => words.every((word) => path.toLowerCase().includes(word)));
  const items = found.slice(0, MOST_LISTED).map((path) => {
    const isChosen = path === chosen;
    const name = html("a.name", { href: link("file", isChosen ? null : path), "aria-expanded": String(isChosen) }, path);
    return html("li.file", { "data-key": path }, name, isChosen && coloured(explanation ?? "…"));
  });
  return card(
    "Files",
    html("input", { type: "search", value: typed, placeholder: `Search ${count(paths.length, "file")}`, "aria-label": "Search files" }),
    items.length > 0 ? rows("Managed files", items) : empty("No such file", "This manifest manages no file of that name."),
    found.length > items.length && html("p.more", {}, `And ${count(found.length - items.length, "more file")}. Search to find one.`),
  );
}
