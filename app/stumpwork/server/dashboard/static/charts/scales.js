// Place a column's values along an axis, whatever its type.

/** Numbers with no more different values than this would hide each other's dots. */
export const FEW_VALUES = 9;

/** An axis for plot.js, with its `range` and `place(value, seed)`, which is NaN for no value. */
export function scaleFor({ name, type }, values) {
  if (type === "number") return continuous(name, values, (value) => value ?? NaN);
  if (type !== "datetime") return discrete(name, values);
  const scale = continuous(name, values, seconds);
  return { ...scale, ...dateAxis(scale.range) };
}

/** The API gives dates in UTC without saying so, and a tree's thresholds in seconds. */
export const seconds = (text) =>
  text === null ? NaN : Date.parse(text.includes("T") ? text.replace(/Z?$/, "Z") : text) / 1000;

/** Labels for an axis over these moments, which are in seconds and in order. */
export function dateAxis(moments) {
  const format = (at) => new Date(1000 * at).toISOString().slice(0, 16).replace("T", " ");
  const isShort = moments.at(-1) - moments[0] < 5 * 86_400;
  return {
    space: 96,
    format,
    tick: (at) => (isShort ? format(at).slice(5) : format(at).slice(0, 10)),
  };
}

function continuous(label, values, toNumber) {
  const sorted = values
    .map(toNumber)
    .filter(Number.isFinite)
    .sort((a, b) => a - b);
  const at = (share) => sorted[Math.round(share * (sorted.length - 1))] ?? 0;
  // A few far values would squeeze the rest into a corner, so those are drawn at the edge.
  const reach = (at(0.98) - at(0.02)) / 2 || Infinity;
  const [least, most] = [Math.max(at(0), at(0.02) - reach), Math.min(at(1), at(0.98) + reach)];
  const distinct = [...new Set(sorted)];
  const gaps = distinct.slice(1).map((value, before) => value - distinct[before]);
  const spread = gaps.length && distinct.length <= FEW_VALUES ? Math.min(...gaps) : 0;
  const margin = Math.max(spread / 2, (most - least) / 20) || Math.abs(most) / 20 || 1;
  const range = [least - margin, most + margin];
  const within = (position) => Math.min(range[1], Math.max(range[0], position));
  return {
    label,
    range,
    place: (value, seed) => within(toNumber(value) + spread * jitter(seed)),
    isWhole: spread >= 1 && most - least < 100,
    hasOutliers: at(0) < range[0] || at(1) > range[1],
  };
}

function discrete(label, values) {
  const names = [...new Set(values.filter((value) => value !== null).map(String))].sort();
  const positions = new Map(names.map((name, at) => [name, at]));
  const longest = Math.max(0, ...names.map((name) => name.length));
  return {
    label,
    range: [-0.6, Math.max(1, names.length) - 0.4],
    isWhole: true,
    space: Math.min(100, 12 + 7 * longest),
    tick: (at) => names[at] ?? "",
    place: (value, seed) => (value === null ? NaN : positions.get(String(value)) + jitter(seed)),
  };
}

/** Spreads the rows that share a value. The seed is the row, so dots keep their places. */
const jitter = (seed) => 0.7 * (Math.abs(Math.sin(seed * 12.9898) * 43_758.5453) % 1) - 0.35;
