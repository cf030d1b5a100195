// Fields for an object of the OpenAPI schema, so that a new key or method needs no change here.

import { textOf } from "../api/http.js";
import { fill, h } from "../ui/dom.js";
import { described, title } from "../ui/format.js";
import { iconButton } from "../ui/icons.js";
import { disclosure, field } from "../ui/layout.js";
import { control, menu } from "./controls.js";

const LONG_HELP = 130;

/**
 * Gives `{ element, read() }`. `context` has the `api` of schema.js, and may have `menus`: by key,
 * the `[value, label]` pairs that a schema cannot know, such as a dataset's columns.
 * Keys in `omit` get no field. If `first` is given, other keys are folded away, unless they
 * have a value.
 */
export function objectFields(context, schema, values = {}, { omit = [], first } = {}) {
  const fields = Object.entries(schema.properties)
    .filter(([key, property]) => !omit.includes(key) && context.api.choices(property).length)
    .map(([key, property]) => {
      const isRequired = schema.required?.includes(key);
      return { key, ...fieldFor(context, key, property, values[key], isRequired) };
    });
  const leading = (first ?? []).flatMap((key) => fields.filter((it) => it.key === key));
  const isSet = (it) => !leading.includes(it) && it.read() !== undefined;
  const shown = first ? [...leading, ...fields.filter(isSet)] : fields;
  const folded = fields.filter((each) => !shown.includes(each));
  const grid = (some) =>
    h(
      "div.fields",
      some.map(({ element }) => element),
    );
  const more = folded.length > 0 && disclosure("More settings", grid(folded));

  function hideUnused() {
    const unused = fields.flatMap((each) => each.replaces?.() ?? []);
    for (const { key, element } of fields) element.hidden = unused.includes(key);
  }

  hideUnused();
  return {
    element: h("div.stack", { oninput: hideUnused }, shown.length > 0 && grid(shown), more),
    read() {
      const entries = fields.filter((it) => !it.element.hidden).map((it) => [it.key, it.read()]);
      return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
    },
  };
}

/** A menu of methods, and the chosen one's fields. `omit` and `first` are functions of a method. */
export function methodFields(context, union, values, options = {}) {
  const { label = "Method", omit = () => [], first = () => [] } = options;
  const methods = context.api.methods(union);
  const pairs = [...methods.keys()].map((method) => [method, title(method)]);
  const chooser = menu(pairs, values.method, null);
  const choice = field(label, chooser.element, "…");
  const place = h("div");
  let schema;
  let fields;

  function show(given) {
    const method = chooser.read();
    schema = methods.get(method);
    fields = objectFields(context, schema, given, {
      omit: ["method", ...omit(method)],
      first: first(method),
    });
    fill(choice.querySelector(".note"), described(schema.properties.method.description));
    fill(place, fields.element);
  }

  // A value carries over to another method only if it means the same there.
  chooser.element.addEventListener("input", () => {
    const meaning = (of, key) => of.properties[key]?.description;
    const isAlike = ([key]) => meaning(methods.get(chooser.read()), key) === meaning(schema, key);
    show(Object.fromEntries(Object.entries(fields.read()).filter(isAlike)));
  });
  show(values);
  return {
    element: h("div.stack", choice, place),
    read: () => ({ method: chooser.read(), ...fields.read() }),
  };
}

function fieldFor(context, key, property, value, isRequired) {
  const choices = context.api.choices(property);
  const [only] = choices;
  if (only.items?.oneOf) return memberList(context, key, only, value, property.default);
  if (only.oneOf) return baseLearner(context, only, value);
  if (only.properties) return group(context, key, only, value);
  const pairs = context.menus?.[key];
  const { element, list, read } = pairs
    ? menu(pairs, value, isRequired ? null : "none")
    : control(choices, property.default, value);
  element.name = key;
  const labelled = field(key, element, property.description);
  labelled.classList.toggle("wide", key === "name" || property.description?.length > LONG_HELP);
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

/** A tree is set by the keys beside `estimator`. Any other learner replaces them with its own. */
function baseLearner(context, union, value) {
  const treeKeys = Object.keys(context.api.methods(union).get("tree").properties).filter(
    (key) => !["method", "name", "seed"].includes(key),
  );
  // The ensemble's own name and seed are enough, unless an earlier spec has a seed here.
  const needless = textOf(value?.seed ?? 0) === "0" ? ["name", "seed"] : ["name"];
  const omit = (method) => (method === "tree" ? [...needless, ...treeKeys] : needless);
  const { element, read } = methodFields(context, union, value ?? { method: "tree" }, {
    label: "Base learner",
    omit,
  });
  const isTree = () => read().method === "tree";
  return {
    element: h("div.member.wide", element),
    read: () => (isTree() && !read().seed ? undefined : read()),
    replaces: () => (isTree() ? [] : treeKeys),
  };
}

function memberList(context, key, schema, values, usual) {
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

  (values ?? usual ?? []).forEach(append);
  return {
    element: h("fieldset", h("legend", key), h("div.stack", list, add)),
    // An empty list is only sent, to be refused, where leaving it out would bring members back.
    read: () => (members.size || usual ? [...members].map((member) => member.read()) : undefined),
  };
}
