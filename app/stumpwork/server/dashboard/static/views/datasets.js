// The list of datasets.

import * as calls from "../api/calls.js";
import { address } from "../router.js";
import { h } from "../ui/dom.js";
import { ago, counted, number } from "../ui/format.js";
import { badge, card, pageHeader } from "../ui/layout.js";
import { empty } from "../ui/states.js";
import { pagedTable } from "../ui/table.js";
import { datasetName, link } from "./names.js";

const COLUMNS = [
  { heading: "Name", cell: (it) => link(`/datasets/${it.id}`, datasetName(it)) },
  { heading: "Rows", cell: (it) => number(it.n_rows), isNumber: true },
  { heading: "Columns", cell: (it) => number(it.n_columns), isNumber: true },
  {
    heading: "Warnings",
    cell: ({ warnings }) =>
      warnings.length > 0 && badge(counted(warnings.length, "warning"), "warn"),
    isMinor: true,
  },
  { heading: "Added", cell: (it) => ago(it.created_at), isMinor: true },
];

export async function datasetsView() {
  const call = calls.datasets({ limit: 25 });
  const none = empty("No datasets yet", "Add a file of your own, or one of the samples.");
  const add = h("a.button.primary", { href: address("/") }, "Add a table");
  return [
    pageHeader({ heading: "Datasets", actions: add }),
    card({ heading: "Newest first", calls: () => call }, await pagedTable(COLUMNS, call, none)),
  ];
}
