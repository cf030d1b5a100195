// Every guess that was made about a file, and the form that overrules them.

import * as calls from "../../api/calls.js";
import { objectFields } from "../../forms/fields.js";
import { callForm } from "../../forms/form.js";
import { address } from "../../router.js";
import { h } from "../../ui/dom.js";
import { clipped, title } from "../../ui/format.js";
import { card, disclosure, pairs } from "../../ui/layout.js";

const MOST_COLUMNS = 50;
const UNREMARKABLE = 'decimal "."';

export function readingCard(api, dataset, onCorrected) {
  const { options, columns, ...file } = dataset.reading;
  const ofFile = Object.entries(file)
    .filter(([, value]) => value !== null)
    .map(([name, value]) => [
      title(name),
      name === "delimiter" ? h("code", JSON.stringify(value)) : plain(value),
    ]);
  const ofColumns = Object.entries(columns)
    .filter(([, spelling]) => listed(spelling) !== UNREMARKABLE)
    .slice(0, MOST_COLUMNS)
    .map(([name, spelling]) => [clipped(name), h("code", listed(spelling))]);

  const schema = api.body("patch", "/v1/datasets/{dataset_id}");
  const fields = objectFields({ api }, schema, options, { omit: ["types", "name"] });
  // A field that was emptied must be sent, since what is left out stays as it is.
  const cleared = Object.keys(options)
    .filter((key) => key !== "types" && key in schema.properties)
    .map((key) => [key, key === "missing_values" ? [] : null]);
  const call = () =>
    calls.correct(dataset.id, { ...Object.fromEntries(cleared), ...fields.read() });
  const form = callForm(
    { verb: "Read the cells again", call, onDone: onCorrected },
    fields.element,
  );
  const again = h("a", { href: address("/", { options: "open" }) }, "upload it with other options");
  return card(
    { heading: "How it was read", calls: () => calls.dataset(dataset.id) },
    pairs(ofFile),
    ofColumns.length > 0 && pairs(ofColumns),
    disclosure(
      "Correct decimal marks, dates or missing values",
      form,
      h("p.note", "For another separator, sheet, header or encoding, ", again, "."),
    ),
  );
}

const plain = (value) => (typeof value === "boolean" ? (value ? "yes" : "no") : String(value));

const listed = (spelling) =>
  Object.entries(spelling)
    .map(([name, value]) => `${name} ${JSON.stringify(value)}`)
    .join(", ");
