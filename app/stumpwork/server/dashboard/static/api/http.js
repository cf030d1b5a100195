// Send calls to the API. A call is an object from calls.js.

import { storedKey } from "./key.js";

/** The service's address. Behind a proxy it can have a path. */
export const SERVICE = new URL(".", location.href).href.slice(0, -1);

const UNREACHABLE = "The service did not answer. Check that it is running, and try again.";
const TOO_LARGE =
  "A proxy in front of the service limits the size of requests. In nginx, raise client_max_body_size.";
let reads = new AbortController();
let askForKey;

/** Sets how a key is asked for. `handler(refusal)` resolves to whether one was stored. */
export function onKeyNeeded(handler) {
  askForKey = handler;
}

/** The service's refusal, or with status 0 its silence. */
class Problem extends Error {
  constructor({ status, code, detail, errors = [] }) {
    super(detail);
    Object.assign(this, { status, code, places: errors });
  }
}

/** Whether the same call may well succeed in a moment: the service was away, busy or cut off. */
export const isPassing = ({ name, status = 0 }) =>
  name !== "AbortError" && (status === 0 || status === 429 || status >= 500);

/** Stops the reads of a view that is being left. Writes carry on. */
export function abandonReads() {
  reads.abort();
  reads = new AbortController();
}

/** Aborts when the present view is left. */
export const viewSignal = () => reads.signal;

export const withQuery = (call, query) => ({ ...call, query: { ...call.query, ...query } });

export function urlOf({ path, query = {} }) {
  const url = new URL(SERVICE + path);
  for (const [name, value] of Object.entries(query)) {
    for (const each of [value ?? []].flat()) url.searchParams.append(name, textOf(each));
  }
  return url;
}

export const textOf = (value) =>
  typeof value === "object" ? JSON.stringify(value) : String(value);

export async function send(call) {
  const signal = viewSignal();
  const text = await (await request(call)).text();
  if (call.method === "GET") signal.throwIfAborted();
  return text ? JSON.parse(text, call.reviver) : null;
}

/** Null if what it asks for has been deleted. */
export const sendIfPresent = (call) =>
  send(call).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

export async function sendForAll(call) {
  const items = [];
  let cursor;
  do {
    const page = await send(withQuery(call, { limit: 1000, cursor }));
    items.push(...page.items);
    cursor = page.next_cursor;
  } while (cursor !== null);
  return items;
}

export async function request(call, headers = {}, tries = 5) {
  const key = storedKey();
  const signal = call.method === "GET" ? viewSignal() : null;
  const response = await fetch(urlOf(call), {
    method: call.method,
    signal,
    body: call.file ? asForm(call.file) : JSON.stringify(call.body),
    headers: {
      ...headers,
      ...(key && { Authorization: `Bearer ${key}` }),
      ...(call.body && { "Content-Type": "application/json" }),
    },
  }).catch((error) => {
    throw error.name === "AbortError" ? error : new Problem({ status: 0, detail: UNREACHABLE });
  });
  if (response.ok) return response;
  // A proxy's error page is not JSON.
  const { status } = response;
  const silence = { status, detail: status === 413 ? TOO_LARGE : UNREACHABLE };
  const problem = new Problem(await response.json().catch(() => silence));
  const needsKey = problem.status === 401 || problem.code === "scope_missing";
  if (needsKey && (key !== storedKey() || (await askForKey(key ? problem.message : null)))) {
    return request(call, headers);
  }
  // A busy service has done nothing, so a write is safe to send again too.
  if (problem.code === "busy" && tries > 1) {
    await new Promise((wake) => setTimeout(wake, 1000 * response.headers.get("Retry-After")));
    signal?.throwIfAborted();
    return request(call, headers, tries - 1);
  }
  throw problem;
}

function asForm(file) {
  const form = new FormData();
  form.append("file", file);
  return form;
}
