// The results of the two analyses.

import * as calls from "../../api/calls.js";
import { bar, barChart } from "../../charts/bars.js";
import { legend } from "../../charts/plot.js";
import { address, go } from "../../router.js";
import { h } from "../../ui/dom.js";
import { clipped, counted, number, percent, title } from "../../ui/format.js";
import { card, figure, figures } from "../../ui/layout.js";
import { warnings } from "../../ui/states.js";
import { table } from "../../ui/table.js";
import { confirmButton } from "../actions.js";

const HEAVIEST = 12;
const PARTS = [
  { key: "noise", label: "Noise", tone: "muted" },
  { key: "bias2", label: "Bias²", tone: "series-0" },
  { key: "bias2_plus_noise", label: "Bias² and noise", tone: "series-0" },
  { key: "variance", label: "Variance", tone: "series-1" },
];
const VERDICTS = {
  true: [
    "good",
    "A weak learner exists",
    "However the rows are weighted, some hypothesis beats one half. So boosting can fit every row.",
  ],
  false: [
    "bad",
    "No weak learner exists",
    "Under the weighting below, no hypothesis beats one half. So boosting these cannot fit every " +
      "row, though it may still predict well. Deeper trees can do more.",
  ],
  null: [
    "warn",
    "It is not settled",
    "The game was too large to solve, and its bounds allow either.",
  ],
};

export function biasVarianceCard({ id, spec, result }) {
  const { estimators } = result;
  const left = estimators[0].noise === null ? ["noise", "bias2"] : ["bias2_plus_noise"];
  const parts = PARTS.filter(({ key }) => !left.includes(key));
  const nameOf = ({ name, method }) => clipped(name === method ? title(method) : name);
  const bars = estimators.map((estimator) => ({
    label: nameOf(estimator),
    parts: parts.map(({ key, label, tone }) => ({ value: estimator[key], name: label, tone })),
  }));
  const numbers = [...parts, { key: "mse", label: "Total" }].map(({ key, label }) => ({
    heading: label,
    cell: (estimator) => number(estimator[key]),
    isNumber: true,
  }));
  const note =
    `Each was fitted to ${spec.repeats} samples of ${counted(result.n_train_rows, "row")}, and ` +
    `tested on ${number(result.n_test_rows)} others. Bagging cuts variance; boosting cuts bias.`;
  return [
    warnings(result.warnings),
    card(
      { heading: "Where the error comes from", note, calls: () => calls.job(id) },
      legend(parts.map((part) => ({ ...part, shape: "dot" }))),
      h("div.thick", barChart({ bars, axisLabel: "Mean squared error" })),
      table([{ heading: "Estimator", cell: nameOf }, ...numbers], estimators),
    ),
  ];
}

function trainButton(spec) {
  return confirmButton("Train it", {
    heading: "Train the stumps that fit every row?",
    consequence: `It takes ${counted(spec.n_estimators, "round")}, each with the stump of least error.`,
    call: calls.train(spec),
    onDone: (job) => go(address(`/jobs/${job.id}`, { then: "model" })),
  });
}

export function weakLearnerCards({ id, result }) {
  const [tone, verdict, meaning] = VERDICTS[result.exists];
  const edge = result.exact
    ? number(result.edge)
    : `${number(result.edge_lower)} to ${number(result.edge_upper)}`;
  const weighted = result.distribution
    .flatMap((weight, row) => (weight > 0 ? [{ weight, row }] : []))
    .sort((a, b) => b.weight - a.weight);
  const bars = weighted.slice(0, HEAVIEST).map((it) => bar(`Row ${it.row}`, it.weight));
  const all = counted(result.distribution.length, "row");
  const note = `It rests on ${number(weighted.length)} of ${all}. These carry most.`;
  return [
    warnings(result.warnings),
    card(
      { heading: "Verdict", tools: result.spec && trainButton(result.spec), calls: () => calls.job(id) },
      h("div.verdict", { "data-tone": tone }, h("strong", verdict), h("p", meaning)),
      figures(
        figure("Edge", edge, "One half, less the best error under the worst weighting"),
        figure("Rounds that are enough", number(result.rounds), "For AdaBoost to fit every row"),
      ),
    ),
    card(
      { heading: "The worst weighting", note },
      barChart({ bars, axisLabel: "Share of the weight", format: percent }),
    ),
  ];
}
