// AdaBoost's weights moving to the hard rows, on two columns of the user's choice.

import * as calls from "../../api/calls.js";
import { send } from "../../api/http.js";
import { FEW_VALUES } from "../../charts/scales.js";
import { weightScatter } from "../../charts/scatter.js";
import { MOST_NODES } from "../../charts/tree.js";
import { query, remember } from "../../router.js";
import { h } from "../../ui/dom.js";
import { clipped, number } from "../../ui/format.js";
import { captioned, card, symbol, toolMenu } from "../../ui/layout.js";
import { following } from "../../ui/states.js";
import { seriesColour } from "../../ui/theme.js";
import { rankedFeatures, SAMPLE_SIZE } from "./training-data.js";

const MOST_IN_LEGEND = 10;

export function weightsCard(model, columns, position) {
  const ranked = rankedFeatures(model);
  // Columns with many values spread the dots out best.
  const isVaried = (name) =>
    columns.get(name).type === "number" && columns.get(name).n_distinct > FEW_VALUES;
  const usual = [...new Set([...ranked.filter(isVaried), ...ranked, model.target])];
  const names = [...ranked, model.target];
  const menus = ["x", "y"].map((axis, at) => {
    const onchange = ({ target }) => {
      remember({ [axis]: target.value });
      show(position());
    };
    const chosen = names.includes(query().get(axis)) ? query().get(axis) : usual[at];
    return toolMenu(`Column for ${axis}`, names, chosen, onchange);
  });
  const chosen = () => menus.map((menu) => menu.value);
  const call = (t) => calls.weightSample(model.id, t, { column: chosen(), size: SAMPLE_SIZE });
  const place = h("div");
  let drawn = { key: null };

  const show = following(place, async (t) => {
    const [x, y] = chosen().map((name) => columns.get(name));
    const [{ items, n_rows }, { tree }] = await Promise.all([
      send(call(t)),
      send(calls.round(model.id, t, { max_nodes: MOST_NODES })),
    ]);
    const key = JSON.stringify([x.name, y.name]);
    if (key !== drawn.key) {
      const groups = model.classes ? byClass(model) : byThird(model, items);
      drawn = { key, chart: weightScatter({ items, x, y, groups, height: 336 }) };
    }
    drawn.chart.show(items, n_rows, tree);
    return drawn.chart;
  });

  const element = card(
    {
      heading: ["Row weights ", symbol("D")],
      note: "A dot's area is its weight.",
      tools: [captioned("x", menus[0]), captioned("y", menus[1])],
      calls: () => call(position()),
    },
    place,
  );
  return { element, show };
}

function byClass({ classes, target }) {
  const tones = new Map(classes.map((label, at) => [label, seriesColour(at)]));
  const entries = [...tones].map(([label, tone]) => ({ label: clipped(String(label)), tone }));
  const rest = {
    label: `and ${classes.length - MOST_IN_LEGEND} more, in the same colours`,
    tone: "muted",
  };
  return {
    entries:
      classes.length > MOST_IN_LEGEND ? [...entries.slice(0, MOST_IN_LEGEND), rest] : entries,
    toneOf: ({ data }) => tones.get(data[target]) ?? "muted",
  };
}

function byThird({ target }, items) {
  const values = items.map(({ data }) => data[target]).sort((a, b) => a - b);
  const [low, high] = [1, 2].map((third) => values[Math.floor((third * values.length) / 3)]);
  const entries = [
    { label: [clipped(target), ` under ${number(low)}`], tone: "series-0" },
    { label: "between", tone: "muted" },
    { label: `over ${number(high)}`, tone: "series-1" },
  ];
  return {
    entries,
    toneOf: ({ data }) => entries[(data[target] >= low) + (data[target] > high)].tone,
  };
}
