// Why one row got its prediction.

import * as calls from "../../api/calls.js";
import { send } from "../../api/http.js";
import { bar, barChart } from "../../charts/bars.js";
import { h } from "../../ui/dom.js";
import { cell, clipped, number, signed } from "../../ui/format.js";
import { card } from "../../ui/layout.js";
import { empty, later } from "../../ui/states.js";
import { rankedFeatures } from "./training-data.js";

const MOST_BARS = 10;
const MOST_TRIED = 50;
const HEADING = "Why";

export function explanationCard(model, asked, answer, shapeOf) {
  const [record] = asked.body.rows;
  return answer.explanation
    ? contributionsCard(record, answer, asked)
    : whatIfCard(model, record, answer, shapeOf);
}

function contributionsCard(record, { explanation, predictions }, asked) {
  const { scale, features, classes, base, contributions, raw_scores } = explanation;
  const output = Math.max(0, classes?.indexOf(predictions[0]) ?? 0);
  const effects = ranked(features.map((name, at) => [name, contributions[0][output][at]]));
  const bars = effects.slice(0, MOST_BARS).map((effect) => effectBar(record, effect));
  const rest = effects.slice(MOST_BARS);
  if (rest.length) {
    const sum = rest.reduce((total, [, effect]) => total + effect, 0);
    bars.push(bar(h("span.faint", `${number(rest.length)} more`), sum, "edge"));
  }
  const [from, to] = [base[output], raw_scores[0][output]].map(number);
  const note = `The columns' contributions take the raw score from its usual ${from} to ${to}.`;
  const axisLabel = [
    `Contribution to the ${scale.replace("_", " ")}`,
    classes && [" of ", clipped(String(classes[output]))],
  ];
  return card(
    { heading: HEADING, note, calls: () => asked },
    barChart({ bars, axisLabel, format: signed }),
  );
}

/** For a model that is not a sum of its columns' parts, and so has no contributions. */
function whatIfCard(model, record, answer, shapeOf) {
  const names = rankedFeatures(model)
    .filter((name) => shapeOf.has(name))
    .slice(0, MOST_TRIED);
  if (!names.length) {
    const reason = "This model is not a sum of parts, and its dataset is not here to compare with.";
    return card({ heading: HEADING }, empty("No explanation", reason));
  }
  const variants = names.map((name) => ({ ...record, [name]: shapeOf.get(name).typical }));
  const call = calls.predict(model.id, variants);
  const [predicted] = answer.predictions;
  const outcome = ({ predictions, probabilities }, row) =>
    model.classes ? 100 * probabilities[row][model.classes.indexOf(predicted)] : predictions[row];

  async function chart() {
    const others = await send(call);
    const effects = ranked(
      names.map((name, at) => [name, outcome(answer, 0) - outcome(others, at)]),
    );
    if (effects.every(([, effect]) => effect === 0)) {
      return empty("No one value decides it", "No column changed it by taking a typical value.");
    }
    const bars = effects.slice(0, MOST_BARS).map((effect) => effectBar(record, effect));
    const axisLabel = model.classes
      ? ["Percentage points on the probability of ", clipped(String(predicted))]
      : "Change in the prediction";
    return barChart({ bars, axisLabel, format: signed });
  }

  const note =
    "What each value changes, against a typical value in its place. This model is not a sum of " +
    "parts, so these do not add up.";
  return card({ heading: HEADING, note, calls: () => call }, later(chart));
}

const ranked = (effects) => effects.sort(([, a], [, b]) => Math.abs(b) - Math.abs(a));

function effectBar(record, [name, effect]) {
  const label = [
    clipped(name),
    h("span.faint", " = ", cell(record[name]?.rawJSON ?? record[name])),
  ];
  return bar(label, effect, effect > 0 ? "series-1" : "series-0");
}
