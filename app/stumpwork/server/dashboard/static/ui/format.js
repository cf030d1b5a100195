// Numbers, times and the API's names, as people read them.

import { h } from "./dom.js";

const NONE = "–";
const formatter = (options) => new Intl.NumberFormat("en", options).format;
const whole = formatter({ maximumFractionDigits: 0 });
const significant = formatter({ maximumSignificantDigits: 3 });
const detailed = formatter({ maximumSignificantDigits: 6 });
const tenths = formatter({ style: "percent", minimumFractionDigits: 1 });
const small = formatter({ style: "percent", maximumSignificantDigits: 2 });
const millions = (value, digits) =>
  formatter({
    notation: "compact",
    minimumSignificantDigits: digits,
    maximumSignificantDigits: digits,
  })(value);
const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });

const NAMES = new Map(
  Object.entries({
    adaboost: "AdaBoost",
    auc: "AUC",
    mae: "MAE",
    mse: "MSE",
    r2: "R²",
    rmse: "RMSE",
    bias_variance: "Bias and variance",
    weak_learner: "Weak-learner test",
  }),
);

export function number(value) {
  if (value === null || value === undefined) return NONE;
  const size = Math.abs(value);
  if (size >= 1e12 || (size > 0 && size < 1e-4)) return value.toExponential(2);
  return (size >= 1000 ? whole : significant)(value + 0);
}

/** As `number`, with its trailing zeros, so that scores line up. */
export function measure(value, digits = 3) {
  if (Math.abs(value) >= 1e6 && Math.abs(value) < 1e12) return millions(value, digits);
  const isPlain = Math.abs(value) >= 1e-4 && Math.abs(value) < 10 ** digits - 1;
  return isPlain ? value.toPrecision(digits) : number(value);
}

/** A format that gives all of these the decimals that suit the largest, so that they line up. */
export function inStepWith(values) {
  const largest = Math.max(...values.map(Math.abs));
  if (largest < 1e-4 || largest >= 1e12) return number;
  const digits = Math.max(0, 2 - Math.floor(Math.log10(largest)));
  return formatter({
    minimumFractionDigits: digits,
    maximumFractionDigits: digits,
    signDisplay: "negative",
  });
}

export function percent(share) {
  if (share === null || share === undefined) return NONE;
  return (share > 0 && share < 0.001 ? small : tenths)(share);
}

/** For a value in the user's own units, where three digits may be too few. */
export const amount = (value) => (Math.abs(value) < 1e6 ? detailed(value) : number(value));
export const signed = (value) => `${value > 0 ? "+" : ""}${number(value)}`;
export const counted = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;

/** `random_forest` as "Random forest". Not for users' own names. */
export function title(name) {
  return NAMES.get(name) ?? name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
}

/** A value of the user's, exactly as it was read. */
export function cell(value) {
  return value === null ? h("span.faint", "missing") : clipped(String(value));
}

/** Text of any length in one line, with more of it on hover. */
export function clipped(text) {
  const start = text.slice(0, 500);
  return h("bdi.clipped", { title: text.length > 16 && start }, start);
}

export function duration(seconds) {
  if (seconds < 60) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min ${Math.floor(seconds % 60)} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function ago(timestamp) {
  const moment = new Date(timestamp);
  const seconds = (Date.now() - moment) / 1000;
  const [unit, size] = Object.entries({ day: 86_400, hour: 3600, minute: 60 }).find(
    ([, length]) => seconds >= length,
  ) ?? [null];
  const text = unit ? relative.format(-Math.floor(seconds / size), unit) : "just now";
  return h("time", { datetime: timestamp, title: moment.toLocaleString() }, text);
}

/** The API's own text, in which `backticks` mark code. */
export function described(text = "") {
  return text.split("`").map((part, at) => (at % 2 ? h("code", part) : part));
}
