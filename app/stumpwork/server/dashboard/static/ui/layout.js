// The parts that views are put together from.

import { codeButton } from "./code.js";
import { h, newId, select } from "./dom.js";
import { described } from "./format.js";

export function pageHeader({ heading, badge, facts = [], actions }) {
  const line = facts.filter(Boolean).map((fact) => h("li", fact));
  return h(
    "header.page",
    h(
      "div",
      h("div.titled", h("h1", { tabindex: -1 }, heading), badge),
      line.length > 0 && h("ul.facts", line),
    ),
    h("div.actions", actions),
  );
}

/** `calls` gives the API calls behind the card. */
export function card({ heading, note, tools, calls }, ...content) {
  const name = h("h2", { id: newId() }, heading);
  return h(
    "section.card",
    { "aria-labelledby": name.id },
    h(
      "header",
      h("div", name, note && h("p.note", note)),
      h("div.actions", tools, calls && codeButton(name.textContent, calls)),
    ),
    content,
  );
}

/** Cards side by side, where there is room. */
export const row = (...cards) => h("div.row", cards);

export function figure(label, value, note) {
  return h("div.figure", h("dt", label), h("dd", h("strong", value), note && h("div.note", note)));
}

export const figures = (...items) => h("dl.figures", items);

/** Small facts, each `[name, value]`. */
export function pairs(items) {
  return h(
    "dl.pairs",
    items.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

export function tabs(label, items) {
  const links = items.map(({ text, href, isCurrent }) =>
    h("a", { href, "aria-current": isCurrent && "page" }, text),
  );
  return h("nav.tabs", { "aria-label": label }, links);
}

export function field(label, control, help) {
  control.id ||= newId();
  const note = help && h("p.note", { id: newId() }, described(help));
  if (note) control.setAttribute("aria-describedby", note.id);
  return h("div.field", h("label", { for: control.id }, label), control, note);
}

/** A small menu for a card's header. */
export const toolMenu = (label, options, chosen, onchange) =>
  select(options, chosen, { class: "small", "aria-label": label, onchange });

export const captioned = (word, control) => h("span.titled.note", word, control);

export const disclosure = (summary, ...content) =>
  h("details", h("summary", summary), h("div.stack", content));

export const badge = (text, tone = "") => h("span.badge", { "data-tone": tone }, text);

/** A letter with a subscript, as in e_t. */
export const symbol = (letter, index = "t") => h("var", letter, h("sub", index));
