// A uPlot chart that follows its container's width and the theme, and ends when it is removed.

import { fill, h } from "../ui/dom.js";
import { colour } from "../ui/theme.js";

const FONT = "Inter, system-ui, sans-serif";
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 5 });
const LONGEST_TICK = 14;

class Plot extends HTMLElement {
  #size = new ResizeObserver(() => this.#fit());
  #redraw = () => this.redraw();

  connectedCallback() {
    this.#size.observe(this);
    addEventListener("themechange", this.#redraw);
  }

  disconnectedCallback() {
    this.#size.disconnect();
    removeEventListener("themechange", this.#redraw);
    this.chart?.destroy();
    this.chart = null;
  }

  setData(data) {
    this.data = data;
    this.chart?.setData(data);
  }

  redraw() {
    this.chart?.redraw(false, true);
  }

  #fit() {
    const size = { width: this.clientWidth, height: this.clientHeight };
    if (this.chart) this.chart.setSize(size);
    else this.chart = new uPlot({ ...this.options, ...size }, this.data, this);
  }
}
customElements.define("chart-plot", Plot);

export function plot({ description, height, data, ...options }) {
  const style = { height: `${height}px` };
  const element = h("chart-plot", { role: "img", "aria-label": description, style });
  const shared = { legend: { show: false }, padding: [10, 16, 0, 0] };
  return Object.assign(element, { data, options: { ...shared, ...options } });
}

/** An axis is `{ label, tick, isWhole, isLog, space }`, the last in pixels between ticks. */
export function axes(x, y) {
  const widest = (_, labels) => 18 + 7 * Math.max(3, ...(labels ?? []).map((it) => it.length));
  return [
    { ...axis(x), size: 26, space: x.space ?? 64 },
    { ...axis(y), size: widest, space: 38 },
  ];
}

export function legend(entries) {
  const items = entries.map(({ label, tone, shape = "line" }) =>
    h("li", h(`i.swatch.${shape}`, { style: { color: `var(--${tone})` } }), h("span", label)),
  );
  return h("ul.legend", items);
}

/** A read-out for a chart's corner. `show` takes `[label, value]` pairs, or null to hide it. */
export function tooltip() {
  const element = h("div.tip", { hidden: true });
  const line = ([label, value]) => h("div.spread", h("span", label), h("strong", value));
  return {
    attach: (chart) => chart.over.append(element),
    show(pairs, pointerLeft) {
      element.hidden = !pairs;
      if (!pairs) return;
      fill(element, pairs.map(line));
      element.dataset.side = pointerLeft > element.parentNode.clientWidth / 2 ? "left" : "right";
    },
  };
}

/** Draws on a chart's canvas, within its plotting area. */
export function paint({ ctx, bbox }, draw) {
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  draw(ctx);
  ctx.restore();
}

export function dashedLine(ctx, from, to, tone = "muted") {
  ctx.strokeStyle = colour(tone);
  ctx.lineWidth = 1.25 * devicePixelRatio;
  ctx.setLineDash([5 * devicePixelRatio, 4 * devicePixelRatio]);
  ctx.beginPath();
  ctx.moveTo(...from);
  ctx.lineTo(...to);
  ctx.stroke();
}

export const wholePercent = (share) => `${+(100 * share).toPrecision(6)}%`;

function plainTick(value, all) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return value.toExponential(1);
  return all.some((each) => Math.abs(each) >= 10_000)
    ? compact.format(value)
    : String(+value.toPrecision(8));
}

const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

function logTicks(steps, least, most) {
  const within = steps.filter((step) => step >= least && step <= most);
  if (within.length < 2) return [Math.ceil(least), Math.floor(most)];
  return within.length > 8 ? within.filter((step) => String(step)[0] === "1") : within;
}

function axis({ label, tick = plainTick, isWhole, isLog }) {
  const steps = [1, 10, 100, 1000, 10_000].flatMap((power) => [power, 2 * power, 5 * power]);
  return {
    label: `${shortened(label, 44)}${isLog ? " (log scale)" : ""}`,
    labelSize: 22,
    labelFont: `500 12px ${FONT}`,
    font: `11px ${FONT}`,
    stroke: () => colour("muted"),
    grid: { stroke: () => colour("grid"), width: 1 },
    ticks: { show: false },
    values: (_, values) => values.map((value) => shortened(tick(value, values), LONGEST_TICK)),
    ...(isWhole && { incrs: steps }),
    ...(isLog && {
      splits: (_chart, _at, least, most) => logTicks(steps, least, most),
      filter: (_, all) => all,
    }),
  };
}
