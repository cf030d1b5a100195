// A decision tree, from its root at the left to its leaves at the right.

import { h } from "../ui/dom.js";
import { clipped, counted, number, percent } from "../ui/format.js";
import { seriesColour } from "../ui/theme.js";

/** Four levels of a full tree. */
export const MOST_NODES = 15;

export function treeChart(tree, classes) {
  const nodes = new Map(tree.nodes.map((node) => [node.id, node]));

  function branch(node, answer) {
    const children = "rule" in node ? [node.left, node.right].map((id) => nodes.get(id)) : [];
    const isCut = children.includes(undefined);
    const answers = ["yes", "no"];
    return h(
      "li",
      answer && h("span.answer", answer),
      "rule" in node ? split(node, isCut) : leaf(node, classes),
      children.length > 0 &&
        !isCut &&
        h(
          "ul",
          children.map((it, at) => branch(it, answers[at])),
        ),
    );
  }

  const size = counted(tree.n_leaves, "leaf").replace("leafs", "leaves");
  const caption = `${size}${tree.truncated ? ", of which this is the top" : ""}.`;
  return h(
    "figure.chart",
    h("div.scroller", h("ul.tree", branch(nodes.get(0)))),
    h("figcaption", `${caption} Each percentage is a share of the weight.`),
  );
}

function split(node, isCut) {
  // Thresholds lie halfway between two values, which leaves float noise in their last digits.
  const rule = node.rule.replace(
    /<= (-?[\d.]+)$/,
    (_, text) => `≤\u00a0${+(+text).toPrecision(9)}`,
  );
  const missing = `Missing values count as ${node.missing === "left" ? "yes" : "no"}.`;
  return h(
    "div.node",
    { title: `${rule}\n${missing}` },
    h("bdi", rule),
    h("small", percent(node.cover), isCut && ", split further"),
  );
}

function leaf({ prediction, values, cover }, classes) {
  const tone = values ? seriesColour(classes.indexOf(prediction)) : "muted";
  return h(
    "div.node.leaf",
    { style: { "--tone": `var(--${tone})` } },
    values ? clipped(String(prediction)) : number(prediction),
    h("small", percent(cover)),
  );
}
