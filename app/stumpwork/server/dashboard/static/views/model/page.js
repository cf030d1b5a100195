// One model: its header, and the tabs that suit its method.

import * as calls from "../../api/calls.js";
import { send } from "../../api/http.js";
import { address, forward } from "../../router.js";
import { h } from "../../ui/dom.js";
import { ago, clipped, counted, title } from "../../ui/format.js";
import { badge, pageHeader, tabs } from "../../ui/layout.js";
import { deadEnd, later } from "../../ui/states.js";
import { deleteButton, runAgainLink } from "../actions.js";
import { modelName } from "../names.js";
import { baseLearnerOf } from "../settings.js";
import { baggingTab } from "./bagging.js";
import { columnsTab } from "./columns.js";
import { predictTab } from "./predict.js";
import { promoteButton } from "./promote.js";
import { roundsTab } from "./rounds.js";
import { scoresTab } from "./scores.js";
import { stackTab } from "./stack.js";

const ROUNDS = { name: "rounds", text: "Rounds", show: roundsTab, unit: "round" };
const BAGGED = { name: "members", text: "Members", show: baggingTab, unit: "member" };
const STACKED = { name: "members", text: "Members", show: stackTab, unit: "member" };
const INSIDES = {
  adaboost: ROUNDS,
  gradient_boosting: ROUNDS,
  bagging: BAGGED,
  random_forest: BAGGED,
  tree: { name: "tree", text: "Tree", show: baggingTab },
};

export async function modelView(id, tabName = "scores") {
  const [model, aliases] = await Promise.all([send(calls.model(id)), send(calls.aliases())]);
  if (model.status !== "ready") {
    forward(address(`/jobs/${model.job_id}`, { then: "model" }));
    return pageHeader({ heading: modelName(model) });
  }
  const inside = model.members ? STACKED : INSIDES[model.method];
  const all = [
    { name: "scores", text: "Scores", show: scoresTab },
    inside,
    { name: "columns", text: "Columns", show: columnsTab },
    { name: "predict", text: "Predict", show: predictTab },
  ].filter(Boolean);
  const tab = all.find(({ name }) => name === tabName);
  if (!tab) return deadEnd("There is no such page", `This model has no ${tabName}.`);

  const own = aliases.items.filter(({ model_id }) => model_id === model.id);
  const links = all.map(({ name, text }) => ({
    text,
    href: address(`/models/${id}/${name}`),
    isCurrent: name === tabName,
  }));
  const datasetId = model.dataset_id;
  const base = baseLearnerOf(model);
  return [
    pageHeader({
      heading: modelName(model),
      badge: own.map(({ name }) => badge(name, "busy")),
      facts: [
        [title(model.method), inside?.unit && `, ${counted(model.n_estimators, inside.unit)}`],
        base && `base learner: ${title(base.method)}`,
        ["predicts ", h("strong", clipped(model.target))],
        datasetId &&
          h("a", { href: address(`/datasets/${datasetId}`) }, counted(model.n_rows, "row")),
        ["trained ", ago(model.created_at)],
      ],
      actions: [
        deleteButton("models", model.id, modelName(model), "It will predict no more."),
        datasetId && runAgainLink(datasetId, { model: model.id }),
        promoteButton(model, aliases.items),
      ],
    }),
    tabs("This model", links),
    later(async () => tab.show(model)),
  ];
}
