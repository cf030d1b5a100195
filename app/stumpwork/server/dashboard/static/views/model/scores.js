// How good a model is: its scores beside the baseline, and where its errors fall.

import * as calls from "../../api/calls.js";
import { bar, barChart } from "../../charts/bars.js";
import { confusionChart } from "../../charts/matrix.js";
import { h } from "../../ui/dom.js";
import { counted, measure, title } from "../../ui/format.js";
import { card, figure, figures, pairs, row } from "../../ui/layout.js";
import { warnings } from "../../ui/states.js";
import { direction, margin, score } from "../metrics.js";
import { settingsOf } from "../settings.js";
import { calibrationCard, residualCards, rocCard } from "./diagnostics.js";

export function scoresTab(model) {
  const behind = () => calls.model(model.id);
  const cards = [
    model.confusion && confusionCard(model, behind),
    model.roc && rocCard(model, behind),
    model.reliability && calibrationCard(model, behind),
    model.residual_bands && residualCards(model, behind),
  ];
  return [
    warnings(model.warnings),
    scoresCard(model, behind),
    cards.some(Boolean) && h("div.row.of-three", cards),
    row(specCard(model, behind), model.tuning?.length > 1 && tuningCard(model, behind)),
  ];
}

function scoresCard(model, behind) {
  const { train, validation, baseline, unseen_ids, standard_error: errors } = model.metrics;
  const items = Object.entries(validation ?? train).map(([metric, value]) => {
    const of = (label, scores, tone) =>
      bar(label, scores[metric] ?? 0, tone, score(metric, scores[metric]));
    const beside =
      validation &&
      barChart({
        bars: [
          of("Unseen", validation, "accent"),
          ...(unseen_ids ? [of("New ids", unseen_ids, "accent")] : []),
          of("Training", train, "edge"),
          of("Baseline", baseline, "edge"),
        ],
      });
    const label = [h("b", title(metric)), ` (${direction(metric)})`];
    return figure(label, [score(metric, value), margin(metric, errors)], beside);
  });
  const heading = validation ? "Scores on unseen rows" : "Scores on the training rows";
  return card({ heading, note: scoresNote(model), calls: behind }, h("div.scores", figures(items)));
}

function scoresNote({ validation, classes, metrics }) {
  if (!metrics.validation)
    return "It was not validated, so these flatter it: expect worse on new rows.";
  const { kind, n_splits, n_rows, id_column } = validation;
  const how = n_splits > 1 ? `${n_splits} folds` : kind.replaceAll("_", " ");
  return (
    `${counted(n_rows, "row")} (${how}). ± is about a 95% range. ` +
    `The baseline always gives ${classes ? "the commonest class, or the classes' shares" : "the mean"}.` +
    (id_column ? ` New ids are rows whose ${id_column} the model has not seen.` : "")
  );
}

function confusionCard({ confusion }, behind) {
  const note = "Validation rows, by true and predicted class.";
  const element = card(
    { heading: "Confusion matrix", note, calls: behind },
    h("div.centred", confusionChart(confusion)),
  );
  element.classList.toggle("whole-row", confusion.classes.length > 10);
  element.classList.toggle("half-row", confusion.classes.length > 2);
  return element;
}

function tuningCard({ tuning }, behind) {
  const bars = tuning.map(({ max_depth, max_leaf_nodes, splitter, n_estimators, loss, chosen }) => {
    const parts = [
      max_depth && `Depth ${max_depth}`,
      max_leaf_nodes && `${max_leaf_nodes} leaves`,
      splitter === "random" && "random cuts",
      counted(n_estimators, "round"),
    ];
    const label = parts.filter(Boolean).join(", ");
    return bar(chosen ? h("strong", label) : label, loss, chosen ? "accent" : "edge");
  });
  const heading = "What validation chose from";
  return card(
    { heading, calls: behind },
    barChart({ bars, axisLabel: "Validation loss", format: measure }),
  );
}

function specCard(model, behind) {
  const stop = model.stop_reason ? [["stop_reason", model.stop_reason]] : [];
  const items = [...settingsOf(model), ...stop].map(([key, text]) => [key, h("code", text)]);
  const note = "With what validation settled filled in.";
  return card({ heading: "Settings", note, calls: behind }, pairs(items));
}
