// A table with a column for each model.

import { h } from "../ui/dom.js";
import { title } from "../ui/format.js";
import { table } from "../ui/table.js";
import { best, margin, score } from "./metrics.js";

/** Each of `lines` is a label, and then a cell for each of `headings`. */
export function sideBySide(headings, lines) {
  const columns = headings.map((heading, at) => ({ heading, cell: (line) => line[at + 1] }));
  const labels = { heading: h("span.unseen", "Of"), cell: ([label]) => h("span.faint", label) };
  return h(
    "div.side-by-side",
    { style: { "--share": `${86 / headings.length}%` } },
    table([labels, ...columns], lines),
  );
}

/** A line for each metric. `results` are each `{ scores, errors }`, with scores by metric. */
export function scoreLines(results, { marksBest }) {
  const metrics = new Set(results.flatMap(({ scores }) => Object.keys(scores ?? {})));
  return [...metrics].map((metric) => {
    const top = best(
      metric,
      results.map(({ scores }) => scores?.[metric]),
    );
    const cells = results.map(({ scores, errors }) => {
      const value = scores?.[metric] ?? null;
      const isBest = marksBest && value === top;
      return [
        h(
          isBest ? "strong.best" : "span",
          score(metric, value),
          isBest && h("span.unseen", " (best)"),
        ),
        margin(metric, errors),
      ];
    });
    return [title(metric), ...cells];
  });
}
