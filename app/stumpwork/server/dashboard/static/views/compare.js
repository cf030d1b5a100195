// Models side by side: their scores, the settings in which they differ, and a test on one dataset.

import * as calls from "../api/calls.js";
import { send } from "../api/http.js";
import { bar, barChart } from "../charts/bars.js";
import { menu } from "../forms/controls.js";
import { callForm } from "../forms/form.js";
import { address, go, query } from "../router.js";
import { h } from "../ui/dom.js";
import { clipped, number, title } from "../ui/format.js";
import { card, field, pageHeader, row } from "../ui/layout.js";
import { deadEnd, empty, warnings } from "../ui/states.js";
import { seriesColour } from "../ui/theme.js";
import { mainMetric, score } from "./metrics.js";
import { datasetName, modelLink, modelName } from "./names.js";
import { settingsOf } from "./settings.js";
import { scoreLines, sideBySide } from "./side-by-side.js";

const UNLIKE =
  "These models differ in their dataset, target, weights or validation rows, so their scores " +
  "cannot be ranked. Test them on one dataset instead.";

export async function compareView() {
  const ids = query().getAll("model").map(encodeURIComponent);
  if (ids.length < 2)
    return deadEnd("Nothing to compare", "Tick two or more in the list of models.");
  const [datasets, ...models] = await Promise.all(
    [calls.datasets(), ...ids.map(calls.model)].map((call) => send(call)),
  );
  const behind = () => ids.map(calls.model);
  const areAlike = new Set(models.map(scoredOn)).size === 1;
  const results = models.map(({ metrics }) => ({
    scores: metrics?.validation,
    errors: metrics?.standard_error,
  }));
  const headings = () => models.map(modelLink);
  const note = "± is about a 95% range: models within it of each other may be equally good.";
  return [
    pageHeader({ heading: `Compare ${models.length} models` }),
    !areAlike && warnings([{ message: UNLIKE }]),
    card(
      { heading: "Scores on unseen rows", note, calls: behind },
      sideBySide(headings(), [
        ["Method", ...models.map(({ method }) => title(method))],
        ["Predicts", ...models.map(({ target }) => clipped(target))],
        ["Rows scored", ...models.map(({ validation }) => number(validation?.n_rows))],
        ...scoreLines(results, { marksBest: areAlike }),
      ]),
    ),
    row(areAlike && results[0].scores && baselineCard(models), testCard(models, datasets.items)),
    card({ heading: "Settings that differ", calls: behind }, differences(headings(), models)),
  ];
}

function scoredOn({ dataset_id, task, target, validation, spec }) {
  const { n_rows, column } = validation ?? {};
  const { dataset_id: testId, test_value } = spec.validation;
  // Folds and out-of-bag rows both cover the table, but a holdout's rows depend on the seed.
  const seed = validation?.kind === "holdout" ? spec.seed : null;
  return JSON.stringify([
    dataset_id,
    task,
    target,
    spec.weight,
    n_rows,
    column,
    testId,
    test_value,
    seed,
  ]);
}

function baselineCard(models) {
  const metric = mainMetric(models[0]);
  const bars = models.map((model, at) =>
    bar(clipped(modelName(model)), model.metrics.validation[metric], seriesColour(at)),
  );
  const chart = barChart({
    bars: [...bars, bar("Baseline", models[0].metrics.baseline[metric], "edge")],
    axisLabel: `${title(metric)}: lower is better`,
    format: (value) => score(metric, value),
  });
  return card({ heading: "Beside the baseline" }, chart);
}

function testCard(models, datasets) {
  const heading = "Test them on one dataset";
  const needed = models.flatMap(({ features, target }) => [...features, target]);
  const suitable = datasets.filter(({ columns }) => {
    if (!columns) return true; // too wide for the list to name them; the API checks it when chosen
    const names = new Set(columns.map(({ name }) => name));
    return needed.every((name) => names.has(name));
  });
  if (!suitable.length) {
    const add = h("a.button", { href: address("/") }, "Add a table");
    return card(
      { heading },
      empty("No dataset fits", "It needs every model's columns and target.", add),
    );
  }
  const chooser = menu(
    suitable.map((it) => [it.id, datasetName(it)]),
    null,
    null,
  );
  const form = callForm(
    {
      verb: "Evaluate",
      call: () =>
        calls.evaluate(
          models.map(({ id }) => id),
          chooser.read(),
        ),
      onDone: (job) => go(address(`/jobs/${job.id}`)),
    },
    field("Dataset", chooser.element),
  );
  return card({ heading, note: "The fairest test is on rows that none of them trained on." }, form);
}

function differences(headings, models) {
  const settings = models.map((model) => new Map(settingsOf(model)));
  const lines = [...new Set(settings.flatMap((each) => [...each.keys()]))]
    .map((key) => [key, settings.map((each) => each.get(key) ?? "–")])
    .filter(([, texts]) => new Set(texts).size > 1)
    .map(([key, texts]) => [h("code", key), ...texts.map(clipped)]);
  return lines.length ? sideBySide(headings, lines) : h("p.note", "None.");
}
