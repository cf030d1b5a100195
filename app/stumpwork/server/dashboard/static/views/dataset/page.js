// One dataset: how it was read, beside the form that trains on it.

import * as calls from "../../api/calls.js";
import { send, sendIfPresent } from "../../api/http.js";
import { openApi } from "../../api/schema.js";
import { query, refresh } from "../../router.js";
import { ask } from "../../ui/dialogs.js";
import { fill, h } from "../../ui/dom.js";
import { ago, cell, clipped, counted } from "../../ui/format.js";
import { card, field, pageHeader } from "../../ui/layout.js";
import { later, warnings } from "../../ui/states.js";
import { table } from "../../ui/table.js";
import { deleteButton } from "../actions.js";
import { datasetName } from "../names.js";
import { columnsCard } from "./columns.js";
import { FeatureChoice } from "./features.js";
import { readingCard } from "./reading.js";
import { workCard } from "./work.js";

const PREVIEW_ROWS = 8;
const PREVIEW_COLUMNS = 100;

export async function datasetView(id) {
  const [api, dataset, earlier, samples, others] = await Promise.all([
    openApi(),
    send(calls.dataset(id)),
    earlierWork(),
    send(calls.samples()),
    send(calls.datasets()),
  ]);
  const sample = samples.items.find((each) => each.dataset_id === id);
  const spec = earlier?.spec ?? { method: query().get("method"), target: query().get("target") };
  const target = likelyTarget(dataset.columns, spec.target ?? sample?.target);
  const choice = new FeatureChoice(dataset.columns, { ...spec, target });
  const data = h("div.stack");

  function showData(read) {
    const focused = document.activeElement.ariaLabel;
    const correct = async (options) => showData(await send(calls.correct(id, options)));
    choice.retype(read.columns);
    fill(
      data,
      warnings(read.warnings),
      readingCard(api, read, showData),
      columnsCard(read, api.named("Profile").properties.type.enum, choice, correct),
      rowsCard(read),
    );
    if (focused) data.querySelector(`[aria-label="${CSS.escape(focused)}"]`)?.focus();
  }

  showData(dataset);
  const name = datasetName(dataset);
  const work = workCard({ api, dataset, others: others.items, choice, spec, kind: earlier?.kind });
  return [
    pageHeader({
      heading: name,
      facts: [
        counted(dataset.n_rows, "row"),
        counted(dataset.columns.length, "column"),
        ["added ", ago(dataset.created_at)],
      ],
      actions: [
        renameButton(dataset),
        deleteButton("datasets", id, name, "Its models will still predict."),
      ],
    }),
    h("div.with-aside", h("aside", work), data),
  ];
}

function renameButton({ id, name }) {
  function onclick() {
    const input = h("input", { value: name ?? "", required: true, autocomplete: "off" });
    ask({
      heading: "Rename this dataset",
      content: field("Name", input),
      verb: "Save",
      action: () => send(calls.correct(id, { name: input.value })).then(refresh),
    });
  }
  return h("button.quiet", { onclick }, "Rename");
}

/** The job or model that is being run again, if any. */
async function earlierWork() {
  const [jobId, modelId] = ["job", "model"].map((name) => query().get(name));
  if (jobId) return send(calls.job(encodeURIComponent(jobId)));
  if (!modelId) return null;
  // Its job has what was asked for. The model's own spec also fixes what validation chose.
  const model = await send(calls.model(encodeURIComponent(modelId)));
  return (await sendIfPresent(calls.job(model.job_id))) ?? model;
}

function likelyTarget(columns, named) {
  if (columns.some(({ name }) => name === named)) return named;
  const usable = ({ type, n_distinct }) => !["text", "datetime"].includes(type) && n_distinct > 1;
  return (columns.findLast(usable) ?? columns.at(-1)).name;
}

function rowsCard({ id, columns }) {
  const call = calls.rows(id, PREVIEW_ROWS);
  const shown = columns.slice(0, PREVIEW_COLUMNS).map(({ name, type }) => ({
    heading: clipped(name),
    cell: (row) => cell(row[name]),
    isNumber: type === "number",
  }));
  const note = columns.length > shown.length && `The first ${shown.length} columns.`;
  const rows = later(async () => table(shown, (await send(call)).items));
  return card({ heading: "First rows", note, calls: () => call }, rows);
}
