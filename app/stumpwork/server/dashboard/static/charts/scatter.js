// Rows as dots on two columns, sized by weight, with a tree's cuts drawn across them.

import { fill, h } from "../ui/dom.js";
import { cell, counted, number } from "../ui/format.js";
import { colour } from "../ui/theme.js";
import { axes, dashedLine, legend, paint, plot, tooltip } from "./plot.js";
import { scaleFor } from "./scales.js";

const LARGEST_RADIUS = 22;

/**
 * `x` and `y` are columns' profiles. `items` are `{ row, weight, data }`, and `show` takes the
 * same rows with other weights. `groups` has `entries` for the legend, and `toneOf(item)`.
 */
export function weightScatter({ items, x, y, groups, height }) {
  const [across, up] = [x, y].map((column) =>
    scaleFor(
      column,
      items.map(({ data }) => data[column.name]),
    ),
  );
  const usualRadius = Math.min(5, Math.max(2, 75 / Math.sqrt(items.length)));
  const tip = tooltip();
  let dots = [];
  let nodes = new Map();

  function dotOf(item) {
    const at = [across.place(item.data[x.name], item.row), up.place(item.data[y.name], ~item.row)];
    const radius = Math.min(LARGEST_RADIUS, Math.max(1.25, usualRadius * Math.sqrt(item.weight)));
    return { item, at, radius, tone: groups.toneOf(item) };
  }

  function draw(chart) {
    const pixel = ([left, top]) => [
      chart.valToPos(left, "x", true),
      chart.valToPos(top, "y", true),
    ];
    paint(chart, (ctx) => {
      ctx.lineWidth = devicePixelRatio;
      for (const { at, radius, tone } of dots) {
        ctx.fillStyle = ctx.strokeStyle = colour(tone);
        ctx.beginPath();
        ctx.arc(...pixel(at), radius * devicePixelRatio, 0, 2 * Math.PI);
        ctx.globalAlpha = 0.45;
        ctx.fill();
        ctx.globalAlpha = 0.85;
        if (radius > 3) ctx.stroke();
      }
      ctx.globalAlpha = 1;
      for (const cut of cuts(nodes.get(0), [across.range, up.range])) {
        dashedLine(ctx, ...cut.map(pixel), "ink");
      }
    });
  }

  /** The splits on these two columns, each across the box that the splits above it leave. */
  function* cuts(node, box) {
    const side = [x.name, y.name].indexOf(node?.feature);
    if (side < 0 || node.operator !== "<=" || node.part || [x, y][side].type === "boolean") return;
    const at = node.threshold;
    yield box[1 - side].map((end) => (side ? [end, at] : [at, end]));
    yield* cuts(nodes.get(node.left), box.with(side, [box[side][0], at]));
    yield* cuts(nodes.get(node.right), box.with(side, [at, box[side][1]]));
  }

  function readOut(chart, { offsetX, offsetY }) {
    const distance = ({ at }) =>
      Math.hypot(chart.valToPos(at[0], "x") - offsetX, chart.valToPos(at[1], "y") - offsetY);
    const hit = dots.findLast((dot) => distance(dot) <= Math.max(4, dot.radius));
    if (!hit) return tip.show(null);
    const { row, weight, data } = hit.item;
    const cells = Object.entries(data).map((pair) => pair.map(cell));
    tip.show([["Row", row], ["Weight", `${number(weight)} × the mean`], ...cells], offsetX);
  }

  function attach(chart) {
    tip.attach(chart);
    chart.over.addEventListener("pointermove", (event) => readOut(chart, event));
    chart.over.addEventListener("pointerleave", () => tip.show(null));
  }

  const drawing = plot({
    description: `Training rows by ${x.name} and ${y.name}, each as large as its weight`,
    height,
    data: [across.range, up.range],
    axes: axes(across, up),
    scales: { x: { time: false, range: across.range }, y: { range: up.range } },
    cursor: { show: false },
    series: [{}, { paths: () => null, points: { show: false } }],
    hooks: { init: [attach], draw: [draw] },
  });
  const caption = h("figcaption");
  const entries = groups.entries.map((entry) => ({ ...entry, shape: "dot" }));
  return Object.assign(h("figure.chart", legend(entries), drawing, caption), {
    show(weighted, nRows, tree) {
      // Large dots go underneath, so that they hide no small ones.
      dots = weighted.map(dotOf).filter(({ at }) => at.every(Number.isFinite));
      dots.sort((a, b) => b.radius - a.radius);
      nodes = new Map(tree?.nodes.map((node) => [node.id, node]));
      const nHidden = weighted.length - dots.length;
      fill(
        caption,
        weighted.length < nRows &&
          `A sample of ${number(weighted.length)} of ${number(nRows)} rows. `,
        nHidden > 0 && `${counted(nHidden, "row")} with no value left out. `,
        (across.hasOutliers || up.hasOutliers) && "Far values are drawn at the edge. ",
        tree && "Dashed lines are splits on these columns.",
      );
      drawing.redraw();
    },
  });
}
