// Inside a stack: its weights, and what they gain.

import * as calls from "../../api/calls.js";
import { bar, barChart } from "../../charts/bars.js";
import { h } from "../../ui/dom.js";
import { clipped, counted, measure, percent, title } from "../../ui/format.js";
import { card, row } from "../../ui/layout.js";
import { table } from "../../ui/table.js";
import { settingsOf } from "../settings.js";

export function stackTab(model) {
  const { comparison, members } = model;
  const behind = () => calls.model(model.id);
  const nameOf = ({ spec }) => clipped(spec.name ?? title(spec.method));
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
    `On the ${counted(comparison.n_rows, "row")} that set the weights, where the stack cannot ` +
    "lose. The Scores tab has the fair figure.";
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
    card({ heading: "Members", calls: behind }, table(columns, members)),
  ];
}

function settings(member) {
  const items = settingsOf(member).filter(([key]) => key !== "seed");
  return h("p.note.wrapped", items.map((item) => item.join(" ")).join(" · "));
}
