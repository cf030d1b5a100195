// Horizontal bars, as elements, so that their labels wrap and can be read aloud.

import { h } from "../ui/dom.js";
import { number } from "../ui/format.js";

/**
 * A bar is `{ label, parts: [{ value, tone }], text }`. Its parts stack, and negative ones go left
 * of zero. `reference` is `{ value, label }`, for a line across all of them. The axis runs to at
 * least `most`.
 */
export function barChart({ bars, axisLabel, reference, most = 0, format = number }) {
  const total = ({ parts }) => parts.reduce((sum, { value }) => sum + value, 0);
  const ends = [0, most, reference?.value ?? 0, ...bars.map(total)];
  const least = Math.min(...ends);
  const span = Math.max(...ends) - least || 1;
  const share = (length) => `${(100 * length) / span}%`;

  function track(bar) {
    let start = 0;
    const pieces = bar.parts.map(({ value, tone, name }) => {
      const left = share(Math.min(start, (start += value)) - least);
      const style = { left, width: share(Math.abs(value)), color: `var(--${tone})` };
      return h("i.piece", { style, title: name && `${name}: ${format(value)}` });
    });
    const line = (kind, value) => h(`i.${kind}`, { style: { left: share(value - least) } });
    return h("div.track", pieces, line("zero", 0), reference && line("reference", reference.value));
  }

  const lines = bars.map((bar) =>
    h(
      "li",
      h("span.label", bar.label),
      track(bar),
      h("span.value", bar.text ?? format(total(bar))),
    ),
  );
  const caption = [axisLabel, reference && `. The dashed line is ${reference.label}.`];
  return h("figure.chart", h("ul.bars", lines), axisLabel && h("figcaption", caption));
}

export const bar = (label, value, tone = "series-0", text) => ({
  label,
  parts: [{ value, tone }],
  text,
});
