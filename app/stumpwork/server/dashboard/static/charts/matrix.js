// A confusion matrix, shaded by each cell's share of its true class.

import { h } from "../ui/dom.js";
import { cell, number, percent } from "../ui/format.js";
import { table } from "../ui/table.js";

const MOST_CLASSES = 30;
const MOST_PAIRS = 15;

export function confusionChart({ matrix, classes }) {
  if (classes.length > MOST_CLASSES) return commonestMistakes(matrix, classes);
  const heading = (scope, text) => h("th", { scope }, text);
  const lines = classes.map(({ label, recall, support }, truth) =>
    h(
      "tr",
      heading("row", cell(label)),
      matrix[truth].map((count, guess) => square(count, count / support, guess === truth)),
      h("td.margin", percent(recall)),
    ),
  );
  const top = h(
    "thead",
    h("tr", h("td"), h("th.axis", { colspan: classes.length }, "Predicted"), h("td")),
    h(
      "tr",
      h("th.axis", "True"),
      classes.map(({ label }) => heading("col", cell(label))),
      h("th.axis", { scope: "col" }, "Recall"),
    ),
  );
  const precisions = classes.map(({ precision }) => h("td.margin", percent(precision)));
  const bottom = h("tfoot", h("tr", h("th.axis", { scope: "row" }, "Precision"), precisions));
  const size = classes.length > 5 ? "dense" : "roomy";
  return h("div.scroller", h(`table.matrix.${size}`, top, h("tbody", lines), bottom));
}

function square(count, share, isRight) {
  const style = {
    "--tone": `var(--${isRight ? "accent" : "danger"})`,
    "--share": `${count ? 6 + 34 * Math.sqrt(share) : 0}%`,
  };
  return h(count ? "td.count" : "td.count.faint", { style }, number(count));
}

function commonestMistakes(matrix, classes) {
  const pairs = matrix
    .flatMap((counts, truth) => counts.map((count, guess) => ({ truth, guess, count })))
    .filter(({ truth, guess, count }) => count && truth !== guess)
    .sort((a, b) => b.count - a.count);
  const columns = [
    { heading: "True", cell: ({ truth }) => cell(classes[truth].label) },
    { heading: "Predicted", cell: ({ guess }) => cell(classes[guess].label) },
    { heading: "Rows", cell: ({ count }) => number(count), isNumber: true },
  ];
  const note = `${number(classes.length)} classes are too many to draw. The commonest mistakes:`;
  return [h("p.note", note), table(columns, pairs.slice(0, MOST_PAIRS))];
}
