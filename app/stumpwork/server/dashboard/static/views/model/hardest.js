// The rows that AdaBoost spent most weight on.

import * as calls from "../../api/calls.js";
import { fill, h } from "../../ui/dom.js";
import { cell, clipped, measure, number } from "../../ui/format.js";
import { card } from "../../ui/layout.js";
import { empty, later } from "../../ui/states.js";
import { pagedTable } from "../../ui/table.js";
import { baseLearnerOf } from "../settings.js";
import { rankedFeatures } from "./training-data.js";

const MOST_FEATURES = 30;
// Ranking replays every round on every row. Past this many steps, that takes seconds.
const MOST_STEPS_UNASKED = 5e7;
const STEPS_PER_BASE_LEARNER = 100; // a whole model, where a tree is one step

export function hardestRowsCard(model) {
  const call = calls.hardestRows(model.id, { limit: 10 });
  const ofData = (name) => ({ heading: clipped(name), cell: ({ data }) => cell(data[name]) });
  const columns = [
    { heading: "Row", cell: ({ row }) => String(row), isNumber: true },
    { heading: "Hardness", cell: (it) => h("strong", `${measure(it.hardness)} ×`), isNumber: true },
    model.classes && { heading: "Margin", cell: ({ margin }) => margin.toFixed(3), isNumber: true },
    ...[model.target, ...rankedFeatures(model).slice(0, MOST_FEATURES)].map(ofData),
  ].filter(Boolean);
  const place = h("div");
  const load = () =>
    fill(
      place,
      later(() => pagedTable(columns, call), "Replaying the rounds"),
    );
  const stepsPerRow = model.n_estimators * (baseLearnerOf(model) ? STEPS_PER_BASE_LEARNER : 1);
  if (model.n_rows * stepsPerRow <= MOST_STEPS_UNASKED) load();
  else {
    const cost = `This replays every round on ${number(model.n_rows)} rows, which takes a while.`;
    fill(place, empty("Not ranked yet", cost, h("button", { onclick: load }, "Rank the rows")));
  }
  const note = "By mean weight over all rounds, as a multiple of the first. Check their labels.";
  return card({ heading: "Hardest rows", note, calls: () => call }, place);
}
