// What datasets, jobs and models are called, and where they are.

import { address } from "../router.js";
import { h } from "../ui/dom.js";
import { clipped, title } from "../ui/format.js";

export const datasetName = ({ name, id }) => name ?? id;
export const modelName = ({ name, method, target }) => name ?? `${title(method)} for ${target}`;
export const jobKind = ({ kind, spec }) => title(kind === "training" ? spec.method : kind);

export function jobName(job) {
  const { target } = job.spec;
  return job.name ?? (target ? `${jobKind(job)} for ${target}` : jobKind(job));
}

export const link = (path, text, parameters) =>
  h("a", { href: address(path, parameters) }, clipped(text));
export const modelLink = (model) => link(`/models/${model.id}`, modelName(model));
