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
  const isFair = models.every((it) => !it.n_training_rows && it.target === models[0].target);
  const lines = [
    ["Method", ...models.map(({ method }) => title(method))],
    ["Rows scored", ...models.map(({ n_rows }) => number(n_rows))],
    ["Of which it trained on", ...models.map((it) => number(it.n_training_rows))],
    ...scoreLines(results, { marksBest: isFair && models.length > 1 }),
  ];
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
