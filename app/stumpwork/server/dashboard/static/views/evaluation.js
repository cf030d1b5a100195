// The result of testing models on one dataset.

import * as calls from "../api/calls.js";
import { number, title } from "../ui/format.js";
import { card } from "../ui/layout.js";
import { warnings } from "../ui/states.js";
import { modelLink, modelName } from "./names.js";
import { scoreLines, sideBySide } from "./side-by-side.js";

export function evaluationCard({ id, result }) {
  const { models } = result;
  const results = models.map((each) => ({ scores: each.metrics, errors: each.standard_error }));
  const ofModels = models.flatMap((model) =>
    model.warnings.map(({ message }) => ({ message: `${modelName(model)}: ${message}` })),
  );
  // A model that saw these rows would win by remembering them.
  const hasSeen = (model) => model.warnings.some(({ code }) => code === "trained_on_these_rows");
  const isRanked = models.every((model) => model.behind_best && !hasSeen(model));
  const lines = [
    ["Method", ...models.map(({ method }) => title(method))],
    ["Rows scored", ...models.map(({ n_rows }) => number(n_rows))],
    ["Equal to a training row", ...models.map((it) => number(it.n_training_rows))],
    ...scoreLines(results, { marksBest: isRanked }),
    isRanked && ["Verdict", ...models.map(({ behind_best }) => verdict(behind_best))],
  ].filter(Boolean);
  const headings = models.map((model) => modelLink({ ...model, id: model.model_id }));
  return [
    warnings([...result.warnings, ...ofModels]),
    card(
      {
        heading: "Scores on this dataset",
        note: "± is about a 95% range.",
        calls: () => calls.job(id),
      },
      sideBySide(headings, lines),
    ),
  ];
}

function verdict({ metric, difference, standard_error }) {
  if (difference === 0) return `Best by ${title(metric)}`;
  return difference > 2 * standard_error ? "Behind" : "Behind, perhaps by chance";
}
