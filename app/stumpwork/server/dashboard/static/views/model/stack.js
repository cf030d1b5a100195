// Inside a stack: its weights, and what they gain.

import * as calls from "../../api/calls.js";
import { bar, barChart } from "../../charts/bars.js";
import { address } from "../../router.js";
import { h } from "../../ui/dom.js";
import { clipped, counted, duration, measure, percent, title } from "../../ui/format.js";
import { card, row } from "../../ui/layout.js";
import { table } from "../../ui/table.js";
import { score } from "../metrics.js";
import { settingsOf } from "../settings.js";

export function stackTab(model) {
  const { comparison } = model;
  const entries = (model.leaderboard ?? model.members).map((each, at) => ({
    ...each,
    place: at + 1,
  }));
  const members = model.leaderboard ? entries.filter(({ weight }) => weight) : entries;
  const behind = () => calls.model(model.id);
  const loss = title(comparison.metric);
  const weights = barChart({
    bars: members.map((member) => bar(nameOf(member), member.weight)),
    axisLabel: "Weight in the stack",
    reference: { value: 1 / members.length, label: "an equal weight" },
    format: percent,
  });
  const losses = barChart({
    bars: [
      bar(h("strong", "Stacked"), comparison.stacked, "accent"),
      bar("Equal weights", comparison.equal_weights, "edge"),
      bar("Best member", comparison.best_member, "edge"),
    ],
    axisLabel: `${loss}: lower is better`,
    format: (value) => measure(value, 4),
  });
  const caution =
    `On the ${counted(comparison.n_rows, "row")} that set the weights, which flatters the ` +
    "stack. The Scores tab has the fair figure.";
  const columns = [
    { heading: "Member", cell: (member) => h("strong", nameOf(member)) },
    { heading: "Weight", cell: (member) => percent(member.weight), isNumber: true },
    { heading: loss, cell: (member) => measure(member.loss, 4), isNumber: true },
    { heading: "Settings", cell: settings, isMinor: true },
  ];
  return [
    row(
      card(
        { heading: "Weights", note: "Fitted on rows that the members did not see.", calls: behind },
        weights,
      ),
      card({ heading: "What the weights gain", note: caution, calls: behind }, losses),
    ),
    model.leaderboard
      ? leaderboardCard(model, entries, behind)
      : card({ heading: "Members", calls: behind }, table(columns, members)),
  ];
}

function leaderboardCard({ spec, dataset_id, target }, entries, behind) {
  const scoreOf = (entry) =>
    entry.score === null ? h("span.faint", "out of time") : score(spec.metric, entry.score, 4);
  const weightOf = ({ weight }) =>
    weight ? h("strong.best", percent(weight)) : h("span.faint", "not kept");
  const columns = [
    { heading: "Model", cell: (entry) => h("strong", nameOf(entry)) },
    { heading: title(spec.metric), cell: scoreOf, isNumber: true },
    { heading: "Weight", cell: weightOf, isNumber: true },
    { heading: "Time", cell: ({ seconds }) => duration(seconds), isNumber: true, isMinor: true },
    { heading: "Settings", cell: settings, isMinor: true },
  ];
  const href = address(`/datasets/${dataset_id}`, { method: "adaboost", target });
  const note = [
    "All that it tried, best first, each scored on unseen rows.",
    dataset_id && [" To watch one learn round by round, ", h("a", { href }, "train AdaBoost"), "."],
  ];
  return card({ heading: "Leaderboard", note, calls: behind }, table(columns, entries));
}

const nameOf = ({ spec, place }) => clipped(`${place}. ${spec.name ?? title(spec.method)}`);

function settings(member) {
  const items = settingsOf(member).filter(([key]) => key !== "seed");
  return h("p.note.wrapped", items.map((item) => item.join(" ")).join(" · "));
}
