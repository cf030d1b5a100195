// What is known of the table that a model was trained on, which may have been deleted since.

import * as calls from "../../api/calls.js";
import { sendIfPresent } from "../../api/http.js";

/** Rows to ask for where the service can work on a sample, however large the table. */
export const SAMPLE_SIZE = 2000;

/** The columns' profiles by name, or null if the dataset is not here. */
export async function trainingColumns({ dataset_id }) {
  const dataset = dataset_id && (await sendIfPresent(calls.dataset(dataset_id)));
  return dataset && new Map(dataset.columns.map((column) => [column.name, column]));
}

/** The model's features, with the most important first. */
export function rankedFeatures({ features, importance }) {
  return [...new Set([...(importance ?? []).map(({ feature }) => feature), ...features])];
}
