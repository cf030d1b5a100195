// Curves of a model's validation predictions: ROC, calibration and residuals.

import { bar, barChart } from "../../charts/bars.js";
import { lineChart } from "../../charts/lines.js";
import { wholePercent } from "../../charts/plot.js";
import { clipped, number, percent, signed } from "../../ui/format.js";
import { card } from "../../ui/layout.js";

const HEIGHT = 250;

const shareAxis = (label, of) => ({
  label,
  of,
  tick: wholePercent,
  format: percent,
  range: [0, 1],
});

export function rocCard({ roc, positive_class }, calls) {
  const falseRate = (point) => point.false_positive_rate;
  const chart = lineChart({
    items: roc,
    x: shareAxis("False positive rate", falseRate),
    y: shareAxis("True positive rate"),
    series: [
      { label: "Model", of: (point) => point.true_positive_rate, tone: "series-0", isFilled: true },
      { label: "Chance", of: falseRate, tone: "muted", isDashed: true },
    ],
    height: HEIGHT,
  });
  const note = ["For the class ", clipped(String(positive_class)), ", at every threshold."];
  return card({ heading: "ROC curve", note, calls }, chart);
}

export function calibrationCard({ reliability, classes }, calls) {
  const predicted = (point) => point.predicted;
  // A rare event's points would all sit in one corner of the whole range.
  const highest = Math.max(...reliability.flatMap((point) => [point.predicted, point.observed]));
  const range = [0, highest > 0 && highest < 0.5 ? 1.1 * highest : 1];
  const label = classes.length > 2 ? "Probability of the top class" : "Predicted probability";
  const chart = lineChart({
    items: [{ predicted: 0 }, ...reliability, { predicted: range[1] }],
    x: { ...shareAxis(label, predicted), range },
    y: { ...shareAxis("Observed share"), range },
    series: [
      { label: "Model", of: (point) => point.observed, tone: "series-2", hasPoints: true },
      { label: "Perfect", of: predicted, tone: "muted", isDashed: true },
    ],
    height: classes.length > 5 ? 1.4 * HEIGHT : HEIGHT, // as tall as the matrix beside it
  });
  return card({ heading: "Calibration", note: "Does 70% happen 7 times in 10?", calls }, chart);
}

export function residualCards({ residual_bands, residuals }, calls) {
  const { quantiles, mean, std } = residuals;
  const chart = lineChart({
    items: residual_bands,
    x: { label: "Prediction", of: (band) => band.predicted },
    y: { label: "Truth less prediction" },
    series: [{ label: "Median", of: (band) => band.median, tone: "series-0", hasPoints: true }],
    band: { label: "Middle 80% of rows", low: (band) => band.low, high: (band) => band.high },
    height: HEIGHT,
  });
  const names = { 0: "Least", 0.5: "Median", 1: "Greatest" };
  const bars = Object.entries(quantiles)
    .sort(([a], [b]) => a - b)
    .map(([level, value]) => bar(names[level] ?? `${Math.round(100 * level)}th percentile`, value));
  const spread = `Their mean is ${signed(mean)}, and their standard deviation ${number(std)}.`;
  return [
    card({ heading: "Residuals", note: "Above zero, it predicts too low.", calls }, chart),
    card(
      { heading: "Spread of the residuals", note: spread, calls },
      barChart({ bars, axisLabel: "Truth less prediction", format: signed }),
    ),
  ];
}
