// The service's OpenAPI document, from which forms are made.

import { send } from "./http.js";

let cached = null;

export async function openApi() {
  cached ??= await send({ method: "GET", path: "/openapi.json" });
  const resolve = (schema) =>
    schema.$ref
      ? { ...cached.components.schemas[schema.$ref.split("/").at(-1)], ...schema, $ref: undefined }
      : schema;
  const operation = (method, path) => cached.paths[path][method];
  return {
    resolve,
    named: (name) => cached.components.schemas[name],
    body: (method, path) =>
      resolve(operation(method, path).requestBody.content["application/json"].schema),
    /** An operation's query parameters, as the schema of one object. */
    query(method, path) {
      const inQuery = operation(method, path).parameters.filter((each) => each.in === "query");
      const entry = ({ name, schema, description }) => [name, { description, ...schema }];
      return { properties: Object.fromEntries(inQuery.map(entry)) };
    },
    /** What a value may be, null aside. */
    choices: (schema) =>
      (schema.anyOf ?? [schema]).map(resolve).filter(({ type }) => type !== "null"),
    /** A union's members, by the value of `method`. */
    methods: (union) =>
      new Map(union.oneOf.map(resolve).map((schema) => [schema.properties.method.const, schema])),
  };
}
