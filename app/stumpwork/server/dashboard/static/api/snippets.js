// Write calls as curl or Python. Users' text is always quoted, and the key is never shown.

import { SERVICE, urlOf } from "./http.js";
import { storedKey } from "./key.js";

const WIDTH = 72;

export const asCurl = (calls) => calls.map(curl).join("\n\n");

export function asPython(calls) {
  const note = storedKey() ? "  # reads STUMPWORK_API_KEY" : "";
  const client = `client = stumpwork.Client(${literal(SERVICE)})${note}`;
  return ["import stumpwork", "", client, ...calls.map(statement)].join("\n");
}

function curl(call) {
  const { method, body, file } = call;
  const parts = [`curl ${method === "GET" ? "" : `-X ${method} `}${quoted(urlOf(call).href)}`];
  if (storedKey()) parts.push('-H "Authorization: Bearer $STUMPWORK_API_KEY"');
  // Without the inner quotes, curl would read a comma or a semicolon in the name as its own syntax.
  if (file) parts.push(`-F ${quoted(`file=@"${file.name.replace(/["\\]/g, "\\$&")}"`)}`);
  if (body) {
    const json = JSON.stringify(body, null, 2).replaceAll("\n", "\n  ");
    parts.push("-H 'Content-Type: application/json'", `-d ${quoted(json)}`);
  }
  return parts.join(" \\\n  ");
}

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function statement(call) {
  const { method, positional, named } = call.python ?? {
    method: "request",
    positional: [call.method, call.path],
    named: { params: entries(call.query).length ? call.query : undefined, json: call.body },
  };
  const items = [
    ...positional.map((value) => literal(value, 1)),
    ...entries(named).map(([name, value]) => `${name}=${literal(value, 1)}`),
  ];
  return bracketed(`client.${method}(`, items, ")", 0);
}

function literal(value, depth = 0) {
  if (value === null) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (typeof value !== "object" || JSON.isRawJSON(value)) return JSON.stringify(value);
  const inner = (item) => literal(item, depth + 1);
  if (Array.isArray(value)) return bracketed("[", value.map(inner), "]", depth);
  const pairs = entries(value).map(([name, item]) => `${literal(name)}: ${inner(item)}`);
  return bracketed("{", pairs, "}", depth);
}

function bracketed(open, items, close, depth) {
  const line = `${open}${items.join(", ")}${close}`;
  if (line.length + 4 * depth <= WIDTH) return line;
  const indent = "    ".repeat(depth);
  return `${open}\n${items.map((item) => `${indent}    ${item},\n`).join("")}${indent}${close}`;
}

const entries = (object = {}) => Object.entries(object).filter(([, value]) => value !== undefined);
