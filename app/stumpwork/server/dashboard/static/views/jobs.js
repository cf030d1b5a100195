// The job history, with its filters.

import * as calls from "../api/calls.js";
import { send } from "../api/http.js";
import { openApi } from "../api/schema.js";
import { address, query, remember } from "../router.js";
import { h, select } from "../ui/dom.js";
import { title } from "../ui/format.js";
import { card, field, pageHeader } from "../ui/layout.js";
import { empty, following } from "../ui/states.js";
import { jobTable } from "./job/table.js";
import { datasetName } from "./names.js";

export async function jobsView() {
  const [api, datasets] = await Promise.all([openApi(), send(calls.datasets())]);
  const { status, kind } = api.named("Job").properties;
  const titled = (names) => [...names].map((name) => [name, title(name)]);
  const menu = (label, name, pairs) =>
    field(label, select([["", "Any"], ...pairs], query().get(name), { name }));
  const input = (label, name, attributes) =>
    field(label, h("input", { name, value: query().get(name), ...attributes }));

  const list = h("div");
  const chosen = () => Object.fromEntries(new FormData(filters));
  const show = following(list, () =>
    jobTable(callFor(chosen()), nothing(chosen()), { isPaged: true }),
  );
  const onchange = () => {
    remember(chosen());
    show();
  };
  const filters = h(
    "form.filters",
    { role: "search", onchange, onsubmit: (event) => event.preventDefault() },
    input("Name", "name", { type: "search", placeholder: "The exact name" }),
    menu("Status", "status", titled(status.enum)),
    menu("Kind", "kind", titled(kind.enum)),
    menu("Method", "method", titled(api.methods(api.body("post", "/v1/jobs")).keys())),
    menu(
      "Dataset",
      "dataset_id",
      datasets.items.map((it) => [it.id, datasetName(it)]),
    ),
    input("From", "from", { type: "date" }),
    input("To", "to", { type: "date" }),
  );
  await show();
  return [
    pageHeader({ heading: "Jobs" }),
    card({ heading: "History", calls: () => callFor(chosen()) }, filters, list),
  ];
}

function callFor({ from, to, ...filters }) {
  // The days are the user's own, and the service's times are UTC.
  const moment = (day, time) => (day ? new Date(`${day}T${time}`).toJSON() : undefined);
  return calls.jobs({
    ...Object.fromEntries(Object.entries(filters).filter(([, value]) => value)),
    created_after: moment(from, "00:00"),
    created_before: moment(to, "23:59:59.999"),
    limit: 25,
  });
}

function nothing(filters) {
  const start = h("a.button", { href: address("/") }, "Start with a table");
  return Object.values(filters).some(Boolean)
    ? empty("No job matches", "Loosen a filter to see more.")
    : empty("No jobs yet", "Training and analyses will be listed here.", start);
}
