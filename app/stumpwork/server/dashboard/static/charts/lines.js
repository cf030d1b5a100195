// Lines over a shared x, with a legend and a read-out under the pointer.

import { h } from "../ui/dom.js";
import { number } from "../ui/format.js";
import { colour } from "../ui/theme.js";
import { axes, legend, paint, plot, tooltip } from "./plot.js";

const [LINEAR, LOG] = [1, 3]; // as uPlot numbers them
const SHORTEST_DRAG = 8;

/**
 * `x` and each of `series` have `of(item)`, which gives their value. `x` and `y` are axes, and may
 * have a `range` and a `format`. `band` is `{ label, low(item), high(item) }`, shaded around the
 * first series. `onPick(x)` hears of clicks.
 */
export function lineChart({ items, x, y, series, band, height = 240, onPick }) {
  const edges = band ? [band.high, band.low] : [];
  const readers = [x.of, ...series.map(({ of }) => of), ...edges];
  const columns = (rows) => readers.map((of) => rows.map((row) => of(row) ?? null));
  const tip = tooltip();
  let marked = null;

  function readOut({ cursor: { idx, left }, data }) {
    if (idx === null || left < 0) return tip.show(null);
    const values = series.map(({ label }, at) => [label, (y.format ?? number)(data[at + 1][idx])]);
    tip.show([[x.label, (x.format ?? number)(data[0][idx])], ...values], left);
  }

  function drawMark(chart) {
    if (marked === null) return;
    const across = chart.valToPos(marked, "x", true);
    const { top, height: tall } = chart.bbox;
    paint(chart, (ctx) => {
      ctx.fillStyle = colour("ink");
      ctx.globalAlpha = 0.6;
      ctx.fillRect(Math.round(across), top, devicePixelRatio, tall);
    });
  }

  function attach(chart) {
    tip.attach(chart);
    // uPlot swallows a click in which the pointer moved at all, as a hand's often does.
    let pressedAt;
    chart.over.addEventListener("pointerdown", ({ offsetX }) => (pressedAt = offsetX));
    chart.over.addEventListener("pointerup", ({ offsetX }) => {
      const isClick = Math.abs(offsetX - pressedAt) < SHORTEST_DRAG;
      if (isClick) onPick?.(chart.data[0][chart.posToIdx(offsetX)]);
    });
  }

  const drawing = plot({
    description: `${y.label} by ${x.label}: ${series.map(({ label }) => label).join(", ")}`,
    height,
    data: columns(items),
    axes: axes(x, y),
    scales: {
      x: { time: false, distr: x.isLog ? LOG : LINEAR, range: x.range ?? tightRange },
      y: y.range ? { range: y.range } : {},
    },
    cursor: { y: false, points: { size: 7 }, drag: { x: !x.range, dist: SHORTEST_DRAG } },
    series: [
      {},
      ...series.map(lineStyle),
      ...edges.map(() => ({ width: 0, points: { show: false } })),
    ],
    bands: band && [
      { series: [series.length + 1, series.length + 2], fill: () => wash(series[0].tone) },
    ],
    hooks: { init: [attach], setCursor: [readOut], draw: [drawMark] },
  });
  const entries = series.map((each) => ({ ...each, shape: each.isDashed ? "dashed" : "line" }));
  if (band) entries.push({ label: band.label, tone: series[0].tone, shape: "band" });
  return Object.assign(h("figure.chart", entries.length > 1 && legend(entries), drawing), {
    show: (rows) => drawing.setData(columns(rows)),
    mark(value) {
      marked = value;
      drawing.redraw();
    },
  });
}

/** A y range from zero to a little above the data, and never above `ceiling`. */
export const fromZero =
  (ceiling = Infinity) =>
  (_chart, _least, most) => [0, Math.min(most * 1.06 || 1, ceiling)];

const tightRange = (_, least, most) => [least, least === most ? most + 1 : most];

const wash = (tone) => `color-mix(in srgb, ${colour(tone)} 13%, transparent)`;

function lineStyle({ tone, isDashed, isFilled, hasPoints }) {
  return {
    stroke: () => colour(tone),
    fill: isFilled ? () => wash(tone) : undefined,
    width: isDashed ? 1.25 : 1.75,
    dash: isDashed ? [5 * devicePixelRatio, 4 * devicePixelRatio] : undefined,
    points: {
      show: (chart) => hasPoints || chart.data[0].length < 3,
      size: 6,
      fill: () => colour(tone),
    },
  };
}
