// Boosting's curves by round, for a job that is running and for a finished model alike.

import * as calls from "../api/calls.js";
import { fromZero, lineChart } from "../charts/lines.js";
import { wholePercent } from "../charts/plot.js";
import { percent, title } from "../ui/format.js";
import { card, symbol } from "../ui/layout.js";
import { baseLearnerOf } from "./settings.js";

// The first rounds do the most, and on a long run would be squeezed against the axis.
const MOST_ON_A_LINEAR_SCALE = 60;

export const memberNoun = (model) => (baseLearnerOf(model) ? "member" : "tree");

/** The y axis for a model's errors by round or by member. */
export function errorAxis({ task }) {
  if (task === "regression") return { label: "Mean squared error", range: fromZero() };
  return { label: "Error", tick: wholePercent, format: percent, range: fromZero(1) };
}

/** Gives the card of the `error`, the `others`, and ways to `show` more rounds and `mark` one. */
export function curveCards(model, rounds, { onPick, height = 280, isLive = false }) {
  const isLog = !isLive && rounds.length > MOST_ON_A_LINEAR_SCALE;
  const x = { label: "Round", of: (each) => each.round, isWhole: true, isLog };
  const charts = [];
  const line = (key, label, tone, style) => ({ key, label, tone, of: (it) => it[key], ...style });
  const has = (key) => rounds[0][key] !== null;

  function curveCard(heading, note, y, lines, tall) {
    const series = lines.filter(({ key }) => has(key));
    charts.push(lineChart({ items: rounds, x, y, series, height: tall, onPick }));
    return card({ heading, note, calls: () => calls.rounds(model.id) }, charts.at(-1));
  }

  const errors = [
    line("train_error", "Training", "series-0"),
    line("validation_error", "Validation", "series-1"),
    line("bound", "Bound", "muted", { isDashed: true }),
  ];
  const bound = [
    "Training error never passes the bound, the product of every ",
    symbol("Z"),
    ".",
    rounds[0].bound > 1 && " With many classes it can be over 100%, and off the chart.",
  ];
  const error = has("bound")
    ? curveCard("Error under the bound", bound, errorAxis(model), errors, height)
    : curveCard("Error by round", "Of the ensemble so far.", errorAxis(model), errors, height);

  function adaBoostCards() {
    const eAxis = {
      label: "Weighted error",
      tick: wholePercent,
      format: percent,
      range: fromZero(1),
    };
    const noun = memberNoun(model);
    const eNote = `Of each round's ${noun}, under that round's weights.`;
    const aNote =
      model.spec.variant === "real"
        ? "In real AdaBoost it is the learning rate, and each prediction has its own confidence."
        : `The lower a ${noun}'s error, the more its vote counts.`;
    const [eLine, aLine] = [
      line("error", "Error", "series-3"),
      line("alpha", "Weight", "series-2"),
    ];
    return [
      curveCard([`${title(noun)} error `, symbol("e")], eNote, eAxis, [eLine], 190),
      curveCard(
        [`${title(noun)} weight `, symbol("a")],
        aNote,
        { label: "Weight in the vote", range: fromZero() },
        [aLine],
        190,
      ),
    ];
  }

  function lossCards() {
    const losses = [
      line("train_loss", "Training", "series-0"),
      line("validation_loss", "Validation", "series-1"),
    ];
    const y = { label: title(model.spec.loss ?? "loss"), range: fromZero() };
    return [curveCard("Loss by round", "What each tree steps down.", y, losses, height)];
  }

  return {
    error,
    others: model.method === "adaboost" ? adaBoostCards() : lossCards(),
    show: (all) => charts.forEach((chart) => chart.show(all)),
    mark: (round) => charts.forEach((chart) => chart.mark(round)),
  };
}
