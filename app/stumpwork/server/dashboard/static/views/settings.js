// A spec's settings, short enough to read.

import { textOf } from "../api/http.js";
import { title } from "../ui/format.js";

const SHOWN_ELSEWHERE = ["dataset_id", "target", "name", "method"];
const MOST_LISTED = 8;

/** The spec's `estimator`, unless its members are trees. */
export const baseLearnerOf = ({ spec: { estimator } }) =>
  estimator && estimator.method !== "tree" ? estimator : null;

/** `[key, text]` for each key that has a value. */
export function settingsOf({ spec }) {
  // It is the one tree key whose default is not null.
  const unused = baseLearnerOf({ spec }) && "min_samples_leaf";
  return Object.entries(spec)
    .filter(([key, value]) => value !== null && key !== unused && !SHOWN_ELSEWHERE.includes(key))
    .map(([key, value]) => [key, summary(key, value)]);
}

function summary(key, value) {
  if (Array.isArray(value)) {
    if (value.length > MOST_LISTED && value[0].method) return `${value.length} models`;
    const names = value
      .slice(0, MOST_LISTED)
      .map((item) => (item.method ? title(item.method) : item));
    const rest = value.length - names.length;
    return `${names.join(", ")}${rest ? ` and ${rest} more` : ""}`;
  }
  if (typeof value !== "object" || JSON.isRawJSON(value)) return textOf(value);
  if (key === "estimator") {
    const own = settingsOf({ spec: value }).map((item) => item.join(" "));
    return `${title(value.method)} (${own.filter((text) => text !== "seed 0").join(", ")})`;
  }
  const given = Object.entries(value).filter(([, each]) => each !== null);
  return given.map(([name, each]) => (name === "kind" ? each : `${name} ${each}`)).join(", ");
}
