// A column's distribution, small enough for a table's cell.

import { h } from "../ui/dom.js";
import { clipped, counted, number, percent } from "../ui/format.js";

export function histogram({ edges, values, counts }, nPresent) {
  if (!counts.length) return h("span.faint", "No values");
  const edge = (at) => (typeof at === "number" ? end(at) : at.slice(0, 10));
  const nameOf = (at) => (edges ? `${edge(edges[at])} to ${edge(edges[at + 1])}` : values[at]);
  const most = Math.max(...counts);
  const summaries = counts.map((count, at) => `${nameOf(at)}: ${counted(count, "row")}`);
  const columns = counts.map((count, at) => {
    const style = { "--height": count ? `max(2px, ${(100 * count) / most}%)` : "0%" };
    return h("i", { style, title: summaries[at].slice(0, 200) });
  });
  const top = counts.indexOf(most);
  const labels = edges
    ? [h("span", edge(edges[0])), h("span", edge(edges.at(-1)))]
    : [h("span", `${percent(most / nPresent)} are `), clipped(String(values[top]))];
  const description = `Commonest: ${summaries[top].slice(0, 200)}`;
  return h(
    edges ? "div.histogram" : "div.histogram.of-values",
    h("div.columns", { role: "img", "aria-label": description }, columns),
    h(edges ? "div.spread" : "div.commonest", labels),
  );
}

// A year reads better without a thousands mark.
const end = (value) => (Math.abs(value) >= 1000 && value < 3000 ? value.toFixed() : number(value));
