// The control for one value of a JSON schema: `{ element, read() }`. A blank reads undefined.

import { textOf } from "../api/http.js";
import { h, newId, select } from "../ui/dom.js";

export const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$/;

/** A menu of `[value, label]` pairs. */
export function menu(pairs, value, blankLabel) {
  const options = pairs.map(([each, label]) => [String(each), label]);
  const blank = blankLabel === null ? [] : [["", blankLabel]];
  const element = select([...blank, ...options], String(value ?? ""));
  return { element, read: () => pairs.find(([each]) => String(each) === element.value)?.[0] };
}

/** `choices` are the schemas that the value may meet. */
export function control(choices, usual, value) {
  const words = choices.flatMap((choice) => choice.enum ?? choice.const ?? []);
  const types = new Set(choices.filter((it) => !it.enum && !it.const).map(({ type }) => type));
  const hasDefault = ["string", "number", "boolean"].includes(typeof usual);
  if (!types.size) {
    const others = words.filter((word) => word !== usual).map((word) => [word, word]);
    return menu(others, value, hasDefault ? usual : "default");
  }
  if (types.size === 1 && types.has("boolean")) {
    const both = [true, false].map((each) => [each, String(each)]);
    return menu(both, value, "default");
  }
  const text = (value ?? null) === null ? "" : [value].flat().map(textOf).join(", ");
  // An earlier spec has its defaults filled in, and repeating them would only clutter the call.
  const isUsual = hasDefault && text === String(usual);
  const element = h("input", {
    value: isUsual ? "" : text,
    placeholder: hasDefault ? String(usual) : types.has("array") ? "one, another" : "default",
    autocomplete: "off",
    spellcheck: "false",
  });
  return { element, list: suggest(element, words), read: () => parsed(element.value, types) };
}

/** Gives an input a list of suggestions, which the caller must put in the page. */
export function suggest(input, words) {
  if (!words.length) return null;
  const list = h(
    "datalist",
    { id: newId() },
    words.map((value) => h("option", { value })),
  );
  input.setAttribute("list", list.id);
  return list;
}

/** What does not parse is sent as text, so that the service says what is wrong with it. */
function parsed(typed, types) {
  const text = typed.trim();
  if (text === "") return undefined;
  if (types.has("array")) return text.split(",").map((item) => item.trim());
  const digits = text.replace(/^\./, "0.");
  // As written, since `1` is a count and `1.0` a share.
  if ((types.has("number") || types.has("integer")) && JSON_NUMBER.test(digits)) {
    return types.has("string") ? text : JSON.rawJSON(digits);
  }
  try {
    return types.has("object") ? JSON.parse(text) : text;
  } catch {
    return text;
  }
}
