// One job: live while it runs, and then its outcome.

import * as calls from "../../api/calls.js";
import { send } from "../../api/http.js";
import { address, forward, query } from "../../router.js";
import { codeButton } from "../../ui/code.js";
import { fill, h } from "../../ui/dom.js";
import { ago } from "../../ui/format.js";
import { card, pageHeader } from "../../ui/layout.js";
import { empty, errorNotice } from "../../ui/states.js";
import { deleteButton, runAgainLink } from "../actions.js";
import { evaluationCard } from "../evaluation.js";
import { jobKind, jobName } from "../names.js";
import { biasVarianceCard, weakLearnerCards } from "./analyses.js";
import { progressCards } from "./progress.js";
import { statusBadge, timeTaken } from "./table.js";

const RESULTS = {
  bias_variance: biasVarianceCard,
  weak_learner: weakLearnerCards,
  evaluation: evaluationCard,
};
const CAN_RUN_AGAIN = ["training", "bias_variance", "weak_learner"];

export async function jobView(id) {
  const first = await send(calls.job(id));
  const leadsToModel = !first.finished_at || query().get("then") === "model";
  const status = h("span", { role: "status" }, statusBadge(first));
  const time = h("span");
  const removal = h("span");
  const body = h("div.stack");

  function showState(job) {
    if (status.textContent !== statusBadge(job).textContent) fill(status, statusBadge(job));
    fill(
      time,
      job.started_at
        ? `${job.finished_at ? "took" : "running for"} ${timeTaken(job)}`
        : "not started",
    );
  }

  function showEnd(job) {
    showState(job);
    fill(body, outcome(job));
    fill(removal, deleteButton("jobs", id, jobName(job), "Any model that it made will stay."));
    const isModelReady = job.kind === "training" && job.status === "succeeded" && job.model_id;
    if (leadsToModel && isModelReady) forward(address(`/models/${job.model_id}`));
  }

  showState(first);
  if (first.finished_at) showEnd(first);
  else fill(body, progressCards(first, showState, showEnd));

  const datasetId = first.spec.dataset_id;
  return [
    pageHeader({
      heading: jobName(first),
      badge: status,
      facts: [
        jobKind(first),
        ["submitted ", ago(first.created_at)],
        time,
        datasetId && h("a", { href: address(`/datasets/${datasetId}`) }, "dataset"),
      ],
      actions: [
        codeButton("This job", () => calls.job(id)),
        removal,
        datasetId && CAN_RUN_AGAIN.includes(first.kind) && runAgainLink(datasetId, { job: id }),
      ],
    }),
    body,
  ];
}

function outcome(job) {
  const plain = (...content) => h("section.card", empty(...content));
  if (job.status === "failed") {
    return card({ heading: "Why it failed" }, errorNotice(job.error.detail));
  }
  if (job.status === "cancelled") return plain("This job was cancelled", "Nothing of it was kept.");
  if (job.kind in RESULTS) return RESULTS[job.kind](job);
  if (job.kind !== "training") {
    return plain("The predictions are ready", h("code", `GET /v1/jobs/${job.id}/predictions`));
  }
  if (!job.model_id) return plain("Its model was deleted", "Run the job again to get it back.");
  const open = h(
    "a.button.primary",
    { href: address(`/models/${job.model_id}`) },
    "Open the model",
  );
  return plain("The model is ready", "See its scores, look inside it, or try a prediction.", open);
}
