// A spec's settings, short enough to read.

import { textOf } from "../api/http.js";
import { title } from "../ui/format.js";

const SHOWN_ELSEWHERE = ["dataset_id", "target", "name", "method"];
const MOST_LISTED = 8;

/** `[key, text]` for each key that has a value. */
export function settingsOf({ spec }) {
  return Object.entries(spec)
    .filter(([key, value]) => value !== null && !SHOWN_ELSEWHERE.includes(key))
    .map(([key, value]) => [key, summary(value)]);
}

function summary(value) {
  if (Array.isArray(value)) {
    if (value.length > MOST_LISTED && value[0].method) return `${value.length} models`;
    const names = value
      .slice(0, MOST_LISTED)
      .map((item) => (item.method ? title(item.method) : item));
    const rest = value.length - names.length;
    return `${names.join(", ")}${rest ? ` and ${rest} more` : ""}`;
  }
  if (typeof value !== "object" || JSON.isRawJSON(value)) return textOf(value);
  const given = Object.entries(value).filter(([, each]) => each !== null);
  return given.map(([key, each]) => (key === "kind" ? each : `${key} ${each}`)).join(", ");
}
