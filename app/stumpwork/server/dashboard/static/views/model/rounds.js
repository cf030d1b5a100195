// Boosting, round by round: one slider moves the tree, the weights and the margins.

import * as calls from "../../api/calls.js";
import { send, sendForAll } from "../../api/http.js";
import { MOST_NODES, treeChart } from "../../charts/tree.js";
import { fill, h } from "../../ui/dom.js";
import { measure, number, percent, title } from "../../ui/format.js";
import { captioned, card, figure, figures, row, symbol, toolMenu } from "../../ui/layout.js";
import { following } from "../../ui/states.js";
import { curveCards, memberNoun } from "../curves.js";
import { baseLearnerOf } from "../settings.js";
import { hardestRowsCard } from "./hardest.js";
import { marginsCard } from "./margins.js";
import { slider } from "./slider.js";
import { trainingColumns } from "./training-data.js";
import { weightsCard } from "./weights.js";

export async function roundsTab(model) {
  const isAdaBoost = model.method === "adaboost";
  const [rounds, columns] = await Promise.all([
    sendForAll(calls.rounds(model.id)),
    isAdaBoost && trainingColumns(model),
  ]);
  const readings = h("div");
  const control = slider({ noun: "round", label: "Round", last: rounds.length, onMove });
  const height = columns ? 360 : 280;
  const curves = curveCards(model, rounds, { onPick: control.pick, height });
  const tree = baseLearnerOf(model) ? null : treeCard(model, control.position);
  const weights = columns && weightsCard(model, columns, control.position);
  const margins = columns && model.classes && marginsCard(model, control.position);

  function onMove(t) {
    fill(readings, readingsOf(model, rounds[t - 1]));
    curves.mark(t);
    return Promise.all([tree, weights, margins].map((part) => part && part.show(t)));
  }

  control.start();
  const bar = h("section.card.scrubber", { "aria-label": "The round" }, control.element, readings);
  if (!columns) {
    const gone =
      "The row weights and margins need the training rows, and that dataset is not here.";
    return [
      bar,
      row(curves.error, curves.others),
      tree?.element,
      isAdaBoost && h("p.awaited", gone),
    ];
  }
  return [
    bar,
    row(weights.element, curves.error),
    (tree || margins) && row(tree?.element, margins && margins.element),
    row(curves.others),
    hardestRowsCard(model),
  ];
}

function readingsOf(model, round) {
  const noun = title(memberNoun(model));
  const error = model.task === "regression" ? measure : percent;
  const all = [
    [[`${noun} error `, symbol("e")], round.error, percent],
    [[`${noun} weight `, symbol("a")], round.error === null ? null : round.alpha, measure],
    ["Effective rows", round.effective_sample_size, number],
    ["Training loss", round.train_loss, measure],
    ["Training error", round.train_error, error],
    ["Validation error", round.validation_error, error],
  ];
  const known = all.filter(([, value]) => value !== null);
  return figures(known.map(([label, value, format]) => figure(label, format(value))));
}

function treeCard(model, position) {
  // Gradient boosting on many classes has a tree for each, and they share `max_nodes`.
  const nTrees =
    model.method !== "adaboost" && model.classes?.length > 2 ? model.classes.length : 1;
  const call = (t) => calls.round(model.id, t, { max_nodes: MOST_NODES * nTrees });
  const place = h("div.centred");
  const show = following(place, async (t) => {
    const { tree, trees } = await send(call(t));
    return treeChart(tree ?? trees[chooser.value], model.classes);
  });
  const labels = (model.classes ?? []).map((label, at) => [at, String(label)]);
  const chooser = toolMenu("Class", labels, 0, () => show(position()));
  const tools = nTrees > 1 && captioned("Class", chooser);
  const heading = "This round's tree";
  return { element: card({ heading, tools, calls: () => call(position()) }, place), show };
}
