// A form that predicts one row. It starts with a row of the training table.

import * as calls from "../../api/calls.js";
import { send, sendForAll } from "../../api/http.js";
import { bar, barChart } from "../../charts/bars.js";
import { JSON_NUMBER, suggest } from "../../forms/controls.js";
import { callForm } from "../../forms/form.js";
import { query, remember } from "../../router.js";
import { fill, h, select } from "../../ui/dom.js";
import { amount, clipped, number, percent } from "../../ui/format.js";
import { card, disclosure, field, figure, figures } from "../../ui/layout.js";
import { later, warnings } from "../../ui/states.js";
import { seriesColour } from "../../ui/theme.js";
import { explanationCard } from "./explanation.js";
import { rankedFeatures, trainingColumns } from "./training-data.js";

const FIELDS_SHOWN = 12;
const MOST_CLASSES = 8;

export async function predictTab(model) {
  const columns = await trainingColumns(model);
  const [shapes, examples] = await Promise.all([
    columns ? sendForAll(calls.distributions(model.dataset_id)) : [],
    columns && send(calls.rows(model.dataset_id, 1)),
  ]);
  const shapeOf = new Map(shapes.map((shape) => [shape.column, shape]));
  const first = new Map(Object.entries(examples?.items[0] ?? {}));
  const linked = new URLSearchParams(query().get("row") ?? "");
  const inputs = new Map();
  const fields = rankedFeatures(model).map((name) => {
    const value = linked.get(name) ?? String(first.get(name) ?? "");
    const [input, suggestions] = inputFor(value, columns?.get(name), shapeOf.get(name));
    const labelled = field(clipped(name), input);
    if (suggestions) labelled.append(suggestions);
    inputs.set(name, input);
    return labelled;
  });

  const typed = () => [...inputs].map(([name, input]) => [name, input.value]);
  const record = () =>
    Object.fromEntries(typed().map(([name, text]) => [name, valueOf(text, columns?.get(name))]));
  const call = () => calls.predict(model.id, [record()], model.explainable || undefined);
  const result = h("div.stack");
  const resultOf = (answer, asked) => [
    predictionCard(model, answer, asked),
    explanationCard(model, asked, answer, shapeOf),
  ];

  function onDone(answer, asked) {
    const changed = typed().filter(([name, text]) => text !== String(first.get(name) ?? ""));
    remember({ row: String(new URLSearchParams(changed)) });
    result.classList.remove("stale");
    fill(result, resultOf(answer, asked)).firstChild.scrollIntoView({ block: "nearest" });
  }

  const firstCall = call();
  result.append(later(async () => resultOf(await send(firstCall), firstCall)));
  const rest = fields.slice(FIELDS_SHOWN);
  const form = callForm(
    { verb: "Predict", call, onDone },
    h("div.fields", fields.slice(0, FIELDS_SHOWN)),
    rest.length > 0 && disclosure(`${number(rest.length)} more columns`, h("div.fields", rest)),
  );
  form.addEventListener("input", () => result.classList.add("stale"));
  const note = `${columns ? "It starts as the table's first. " : ""}A blank is a missing value.`;
  return h("div.row.from-top", card({ heading: "A row", note }, form), result);
}

/** A menu where every category is known, and otherwise a box with the commonest as suggestions. */
function inputFor(value, column, shape) {
  const known = (shape?.values ?? []).map(String);
  if (column && column.type !== "number" && known.length === column.n_distinct) {
    const options = [...new Set([...known, value])].filter(Boolean);
    return [select([...options, ["", "missing"]], value)];
  }
  const input = h("input", { value, placeholder: "missing", autocomplete: "off" });
  return [input, suggest(input, known)];
}

/** Text that is not a plain number goes as it was typed, and the service reads it as a cell. */
function valueOf(text, column) {
  if (text.trim() === "") return null;
  return column?.type === "number" && JSON_NUMBER.test(text) ? JSON.rawJSON(text) : text;
}

function predictionCard({ target, classes }, answer, asked) {
  const [predicted] = answer.predictions;
  const bars = classes
    ?.map((label, at) => bar(clipped(String(label)), answer.probabilities[0][at], seriesColour(at)))
    .sort((a, b) => b.parts[0].value - a.parts[0].value)
    .slice(0, MOST_CLASSES);
  const value = classes ? clipped(String(predicted)) : amount(predicted);
  return card(
    { heading: "Prediction", calls: () => asked },
    h("div", { role: "status" }, figures(figure(clipped(target), value))),
    bars && barChart({ bars, axisLabel: "Probability", most: 1, format: percent }),
    warnings(answer.warnings),
  );
}
