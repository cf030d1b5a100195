// Tables, and those that grow a page at a time.

import { send, withQuery } from "../api/http.js";
import { fill, h } from "./dom.js";
import { attempt } from "./states.js";

/** A column is `{ heading, cell(item), isNumber, isMinor }`. A narrow screen drops minor ones. */
export function table(columns, items) {
  const headings = columns.map((column) =>
    h("th", { scope: "col", class: classOf(column) }, column.heading),
  );
  const body = h("tbody", rows(columns, items));
  return h("div.scroller", h("table", h("thead", h("tr", headings)), body));
}

/** The first page of a list, with a button for each next one. */
export async function pagedTable(columns, call, whenEmpty) {
  let page = await send(call);
  if (!page.items.length && whenEmpty) return whenEmpty;
  const element = table(columns, page.items);
  const refusal = h("div");
  const more = h("button", { onclick: () => attempt(more, refusal, extend) }, "Show more");
  const footer = h("div.more", page.next_cursor !== null && more);

  async function extend() {
    page = await send(withQuery(call, { cursor: page.next_cursor }));
    element.querySelector("tbody").append(...rows(columns, page.items));
    if (page.next_cursor === null) fill(footer);
  }

  return [element, refusal, footer];
}

export function rows(columns, items) {
  const cells = (item) =>
    columns.map((column) => h("td", { class: classOf(column) }, column.cell(item)));
  return items.map((item) => h("tr", cells(item)));
}

const classOf = ({ isNumber, isMinor }) => `${isNumber ? "number" : ""} ${isMinor ? "minor" : ""}`;
