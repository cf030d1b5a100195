// Inside bagging: the out-of-bag curve, and each member.

import * as calls from "../../api/calls.js";
import { send } from "../../api/http.js";
import { lineChart } from "../../charts/lines.js";
import { MOST_NODES, treeChart } from "../../charts/tree.js";
import { h } from "../../ui/dom.js";
import { number } from "../../ui/format.js";
import { card } from "../../ui/layout.js";
import { empty, following } from "../../ui/states.js";
import { errorAxis } from "../curves.js";
import { slider } from "./slider.js";

export function baggingTab(model) {
  const isSingle = model.method === "tree";
  const call = (at) => calls.member(model.id, at, { max_nodes: 2 * MOST_NODES + 1 });
  const place = h("div.stack");
  const onMove = following(place, async (at) => {
    const { tree, n_in_bag, n_out_of_bag } = await send(call(at));
    const sample = `It saw ${number(n_in_bag)} rows, and never saw ${number(n_out_of_bag)}.`;
    return [!isSingle && h("p.note", sample), tree && treeChart(tree, model.classes)];
  });
  if (isSingle) {
    onMove(1);
    return card({ heading: "The tree", calls: () => call(1) }, place);
  }
  const control = slider({ noun: "member", label: "Member", last: model.n_estimators, onMove });
  control.start();
  return [
    outOfBagCard(model),
    card({ heading: "One member", calls: () => call(control.position()) }, control.element, place),
  ];
}

function outOfBagCard(model) {
  const heading = "Out-of-bag error";
  if (!model.out_of_bag) {
    const reason = "No row was left out, or a member may have seen a row's group or its future.";
    return card({ heading }, empty("There is no out-of-bag score", reason));
  }
  const chart = lineChart({
    items: model.out_of_bag.curve,
    x: { label: "Members", of: (point) => point.n_estimators, isWhole: true },
    y: errorAxis(model),
    series: [{ label: "Out of bag", of: (point) => point.error, tone: "series-1", isFilled: true }],
    height: 260,
  });
  const note =
    "Each row is scored by the members that never drew it. Once flat, more will not help.";
  return card({ heading, note, calls: () => calls.model(model.id) }, chart);
}
