// A dataset's columns: their types, which can be corrected, and their distributions.

import * as calls from "../../api/calls.js";
import { send, withQuery } from "../../api/http.js";
import { histogram } from "../../charts/histogram.js";
import { fill, h } from "../../ui/dom.js";
import { clipped, number, percent } from "../../ui/format.js";
import { badge, card, toolMenu } from "../../ui/layout.js";
import { attempt, failure } from "../../ui/states.js";
import { rows, table } from "../../ui/table.js";

const PAGE = 50;

/** `correct(options)` changes the dataset, which makes this card afresh. */
export function columnsCard(dataset, types, choice, correct) {
  const refusal = h("div");
  const shapes = new Map();
  const updates = [];
  const firstShapes = calls.distributions(dataset.id, { limit: PAGE });
  let cursor;

  function useCell(column) {
    const onchange = () => choice.tick(column.name, box.checked);
    const box = h("input", { type: "checkbox", "aria-label": `Use ${column.name}`, onchange });
    const mark = badge("target", "good");
    const update = () => {
      box.checked = choice.uses(column);
      box.hidden = column.name === choice.target;
      mark.hidden = !box.hidden;
    };
    update();
    updates.push(update);
    return [box, mark];
  }

  function typeCell({ name, type }) {
    const change = async () => {
      const wanted = menu.value;
      menu.value = type; // until the service agrees
      await correct({ types: { [name]: wanted } });
    };
    const onchange = () => attempt(menu, refusal, change);
    const menu = toolMenu(`Type of ${name}`, types, type, onchange);
    return menu;
  }

  const missing = ({ n_missing }) =>
    n_missing ? percent(n_missing / dataset.n_rows) : h("span.faint", "none");
  const shapeCell = ({ name }) => shapes.set(name, h("div.histogram-place")).get(name);
  const columns = [
    { heading: "Use", cell: useCell },
    { heading: "Column", cell: ({ name }) => h("strong", clipped(name)) },
    { heading: "Type", cell: typeCell },
    { heading: "Missing", cell: missing, isNumber: true, isMinor: true },
    { heading: "Distinct", cell: (it) => number(it.n_distinct), isNumber: true, isMinor: true },
    { heading: "Distribution", cell: shapeCell },
  ];
  const element = table(columns, []);
  const more = h("button", { onclick: () => attempt(more, refusal, extend) }, "Show more columns");

  async function extend() {
    const page = dataset.columns.slice(shapes.size, shapes.size + PAGE);
    element.querySelector("tbody").append(...rows(columns, page));
    more.hidden = shapes.size === dataset.columns.length;
    const { items, next_cursor } = await send(withQuery(firstShapes, { cursor }));
    cursor = next_cursor;
    items.forEach((shape, at) =>
      fill(shapes.get(shape.column), histogram(shape, dataset.n_rows - page[at].n_missing)),
    );
  }

  choice.addEventListener("change", () => updates.forEach((update) => update()));
  extend().catch((error) => fill(refusal, failure(error)));
  const note = "Correct a type that was misread, and untick what the model should not see.";
  const behind = () => [calls.dataset(dataset.id), firstShapes];
  return card({ heading: "Columns", note, calls: behind }, refusal, element, h("div.more", more));
}
