// Which columns a model leans on, and what each does to its prediction.

import * as calls from "../../api/calls.js";
import { send } from "../../api/http.js";
import { bar, barChart } from "../../charts/bars.js";
import { lineChart } from "../../charts/lines.js";
import { wholePercent } from "../../charts/plot.js";
import { dateAxis, seconds } from "../../charts/scales.js";
import { query, remember } from "../../router.js";
import { h } from "../../ui/dom.js";
import { cell, clipped, counted, inStepWith, number, percent } from "../../ui/format.js";
import { captioned, card, toolMenu } from "../../ui/layout.js";
import { empty, following, warnings } from "../../ui/states.js";
import { rankedFeatures, trainingColumns } from "./training-data.js";

const MOST_BARS = 20;

export async function columnsTab(model) {
  const hasRows = Boolean(await trainingColumns(model));
  const ranked = rankedFeatures(model);
  const first = ranked.includes(query().get("column")) ? query().get("column") : ranked[0];
  const column = toolMenu("Column", ranked, first, show);
  const labels = (model.classes ?? []).map((label, at) => [at, String(label)]);
  const usualClass = Math.max(0, model.classes?.indexOf(model.positive_class) ?? 0);
  const ofClass = toolMenu("Class", labels, usualClass, show);
  const call = () => calls.partialDependence(model.id, column.value);
  const place = h("div.stack");
  const load = following(place, async () =>
    hasRows
      ? dependenceChart(await send(call()), model, +ofClass.value)
      : empty("No rows to average over", "The dataset that it was trained on is not here."),
  );
  const buttons = new Map();

  function show() {
    remember({ column: column.value });
    for (const [name, button] of buttons) button.ariaPressed = name === column.value;
    load();
  }

  function chooser(name) {
    const onclick = () => {
      column.value = name;
      show();
    };
    return buttons.set(name, h("button", { onclick }, clipped(name))).get(name);
  }

  const importance = importanceCard(model, chooser);
  show();
  const note = "The mean prediction, if every row had this value.";
  const tools = [column, labels.length > 2 && captioned("Class", ofClass)];
  return h(
    "div.row.from-top",
    importance,
    card({ heading: "Partial dependence", note, tools, calls: call }, place),
  );
}

function importanceCard({ id, importance, classes }, chooser) {
  const heading = "Importance";
  if (!importance) return card({ heading }, empty("Not measured", "It needs validation rows."));
  const bars = importance.slice(0, MOST_BARS).map((each) => {
    const isClear = each.importance > 2 * each.standard_error;
    return bar(chooser(each.feature), each.importance, isClear ? "series-0" : "edge");
  });
  const top =
    importance.length > bars.length
      ? `The top ${bars.length} of ${number(importance.length)}. `
      : "";
  const note = `${top}Choose a column to see its effect. Grey bars could be chance.`;
  const axisLabel = `Rise in ${classes ? "log loss" : "squared error"} when the column is shuffled`;
  return card(
    { heading, note, calls: () => calls.model(id) },
    barChart({ bars, axisLabel, format: inStepWith(importance.map((each) => each.importance)) }),
  );
}

function dependenceChart(dependence, { classes, target }, output) {
  const { column, type, points, n_rows } = dependence;
  const y = classes
    ? { label: `Probability of ${classes[output]}`, tick: wholePercent, format: percent }
    : { label: `Predicted ${target}`, format: number };
  const over = `Over ${counted(n_rows, "row")}.`;
  if (type !== "number" && type !== "datetime") {
    const bars = points.map(({ value, mean }) => bar(cell(value), mean[output], "series-2"));
    const chart = barChart({ bars, axisLabel: `${y.label}. ${over}`, format: y.format });
    return [chart, warnings(dependence.warnings)];
  }
  const items = points.filter(({ value }) => value !== null);
  const missing = points.find(({ value }) => value === null);
  const x =
    type === "number"
      ? { of: ({ value }) => value }
      : {
          of: ({ value }) => seconds(value),
          ...dateAxis(items.map(({ value }) => seconds(value))),
        };
  const of = (key) => (point) => point[key][output];
  const chart = lineChart({
    items,
    x: { label: column, ...x },
    y,
    series: [{ label: "Mean", of: of("mean"), tone: "series-2", hasPoints: true }],
    band: { label: "Middle 80% of rows", low: of("low"), high: of("high") },
    height: 340,
  });
  const ifMissing = missing && ` With the value missing, it is ${y.format(missing.mean[output])}.`;
  chart.append(h("figcaption", over, ifMissing));
  return [chart, warnings(dependence.warnings)];
}
