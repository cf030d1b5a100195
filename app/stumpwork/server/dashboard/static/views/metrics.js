// The API's scores: how each is shown, and which way is better.

import { h } from "../ui/dom.js";
import { measure, percent } from "../ui/format.js";

const HIGHER_IS_BETTER = ["auc", "r2"];

export function score(metric, value, digits = 3) {
  if (metric === "error") return percent(value);
  const isOutOfOne = HIGHER_IS_BETTER.includes(metric) && value !== null;
  // Adding zero turns -0 into 0.
  return isOutOfOne ? (+value.toFixed(3) + 0).toFixed(3) : measure(value, digits);
}

/** Two standard errors, which is about a 95% range. */
export function margin(metric, errors) {
  return errors?.[metric] > 0 && h("span.note", ` ± ${score(metric, 2 * errors[metric], 2)}`);
}

export const direction = (metric) =>
  `${HIGHER_IS_BETTER.includes(metric) ? "higher" : "lower"} is better`;

export function best(metric, values) {
  const known = values.filter((value) => typeof value === "number");
  return (HIGHER_IS_BETTER.includes(metric) ? Math.max : Math.min)(...known);
}

export const mainMetric = ({ task }) => (task === "regression" ? "rmse" : "error");
