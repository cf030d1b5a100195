// Fields for an object of the OpenAPI schema, so that a new key or method needs no change here.

import { fill, h } from "../ui/dom.js";
import { title } from "../ui/format.js";
import { iconButton } from "../ui/icons.js";
import { disclosure, field } from "../ui/layout.js";
import { control, menu } from "./controls.js";

/**
 * Gives `{ element, read() }`. `context` has the `api` of schema.js, and may have `menus`: by key,
 * the `[value, label]` pairs that a schema cannot know, such as a dataset's columns.
 * Keys in `omit` get no field. If `first` is given, the keys not in it are folded away.
 */
export function objectFields(context, schema, values = {}, { omit = [], first } = {}) {
  const fields = Object.entries(schema.properties)
    .filter(([key, property]) => !omit.includes(key) && context.api.choices(property).length)
    .map(([key, property]) => {
      const isRequired = schema.required?.includes(key);
      return { key, ...fieldFor(context, key, property, values[key], isRequired) };
    });
  const shown = first ? first.flatMap((key) => fields.filter((it) => it.key === key)) : fields;
  const folded = fields.filter((each) => !shown.includes(each));
  const grid = (some) =>
    h(
      "div.fields",
      some.map(({ element }) => element),
    );
  const more = folded.length > 0 && disclosure("More settings", grid(folded));
  return {
    element: h("div.stack", shown.length > 0 && grid(shown), more),
    read() {
      const entries = fields.map(({ key, read }) => [key, read()]);
      return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
    },
  };
}

/** A menu of methods, and the chosen one's fields. Values that both methods take carry over. */
export function methodFields(context, union, values, { omit = [], first = [] } = {}) {
  const methods = context.api.methods(union);
  const pairs = [...methods.keys()].map((method) => [method, title(method)]);
  const chooser = menu(pairs, values.method, null);
  const element = h("div.stack");
  const heading = h("div");
  const place = h("div");
  let fields;

  function show(kept) {
    const schema = methods.get(chooser.read());
    fields = objectFields(context, schema, kept, { omit: ["method", ...omit], first });
    fill(place, fields.element);
    return schema.properties.method.description;
  }

  fill(heading, field("Method", chooser.element, show(values)));
  chooser.element.addEventListener("input", () => {
    fill(heading.querySelector(".note"), show(fields.read()).replaceAll("`", ""));
  });
  fill(element, heading, place);
  return { element, read: () => ({ method: chooser.read(), ...fields.read() }) };
}

function fieldFor(context, key, property, value, isRequired) {
  const choices = context.api.choices(property);
  const [only] = choices;
  if (only.items?.oneOf) return memberList(context, key, only, value ?? property.default);
  if (only.properties) return group(context, key, only, value);
  const pairs = context.menus?.[key];
  const { element, list, read } = pairs
    ? menu(pairs, value, isRequired ? null : "none")
    : control(choices, property.default, value);
  element.name = key;
  const labelled = field(key, element, property.description);
  if (list) labelled.append(list);
  return { element: labelled, read };
}

function group(context, key, schema, value) {
  const fields = objectFields(context, schema, value ?? {});
  return {
    element: h("fieldset", h("legend", key), fields.element),
    read: () => (Object.keys(fields.read()).length ? fields.read() : undefined),
  };
}

function memberList(context, key, schema, values) {
  const members = new Set();
  const list = h("div.stack");
  const changed = () => list.dispatchEvent(new Event("input", { bubbles: true }));
  const add = h("button", { type: "button", onclick: addAnother }, "Add an estimator");

  function append(spec) {
    const member = methodFields(context, schema.items, spec);
    const remove = iconButton("close", "Remove this estimator", () => {
      members.delete(member);
      item.remove();
      add.focus();
      changed();
    });
    const item = list.appendChild(h("div.member", member.element, remove));
    members.add(member);
    return item;
  }

  function addAnother() {
    append({ method: "tree" }).querySelector("select").focus();
    changed();
  }

  values.forEach(append);
  return {
    element: h("fieldset", h("legend", key), h("div.stack", list, add)),
    read: () => [...members].map((member) => member.read()),
  };
}
