// The list of models, from which some can be picked to compare.

import * as calls from "../api/calls.js";
import { address, go } from "../router.js";
import { fill, h } from "../ui/dom.js";
import { ago, clipped, title } from "../ui/format.js";
import { card, pageHeader } from "../ui/layout.js";
import { empty } from "../ui/states.js";
import { pagedTable } from "../ui/table.js";
import { mainMetric, score } from "./metrics.js";
import { modelLink, modelName } from "./names.js";

export async function modelsView() {
  const picked = new Set();
  const onclick = () => go(address("/models/compare", { model: [...picked] }));
  const compare = h("button.primary", { onclick, disabled: true }, "Compare");

  function pickBox(model) {
    const onchange = ({ target }) => {
      picked[target.checked ? "add" : "delete"](model.id);
      compare.disabled = picked.size < 2;
      fill(compare, picked.size < 2 ? "Compare" : `Compare ${picked.size}`);
    };
    return h("input", { type: "checkbox", "aria-label": `Pick ${modelName(model)}`, onchange });
  }

  const columns = [
    { heading: h("span.unseen", "Pick"), cell: pickBox },
    { heading: "Name", cell: modelLink },
    { heading: "Method", cell: ({ method }) => title(method), isMinor: true },
    { heading: "Predicts", cell: ({ target }) => clipped(target), isMinor: true },
    { heading: "Validation", cell: (model) => mainScore(model, "validation"), isNumber: true },
    { heading: "Baseline", cell: (it) => mainScore(it, "baseline"), isNumber: true, isMinor: true },
    { heading: "Trained", cell: (model) => ago(model.created_at), isMinor: true },
  ];
  const call = calls.models({ limit: 25 });
  const start = h("a.button", { href: address("/") }, "Start with a table");
  const none = empty("No models yet", "Open a dataset and press Train.", start);
  const note = "Tick two or more to see them side by side.";
  return [
    pageHeader({ heading: "Models", actions: compare }),
    card(
      { heading: "Newest first", note, calls: () => call },
      await pagedTable(columns, call, none),
    ),
  ];
}

function mainScore(model, kind) {
  const metric = mainMetric(model);
  const scores = model.metrics[kind];
  if (!scores) return h("span.faint", "none");
  return [h("span.faint", title(metric), " "), score(metric, scores[metric])];
}
