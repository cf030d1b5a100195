// What shows while something loads, when there is nothing, and when it fails.

import { fill, h } from "./dom.js";
import { icon } from "./icons.js";

export const isAbandoned = (error) => error.name === "AbortError";

export const spinner = (text = "Loading") => h("div.loading", { role: "status" }, text);

export function empty(heading, advice, action) {
  return h("div.empty", h("strong", heading), h("p", advice), action);
}

/** A whole view that cannot be shown. */
export function deadEnd(heading, reason, retry) {
  return h(
    "div.empty.tall",
    h("h1", { tabindex: -1 }, heading),
    h("p", { role: "alert" }, reason),
    h(
      "div.actions",
      retry && h("button.primary", { onclick: retry }, "Try again"),
      h("a.button", { href: "#/" }, "Go to the start"),
    ),
  );
}

export function failure(error) {
  if (isAbandoned(error)) return null;
  if (error.status === undefined) reportError(error); // not the service's refusal, but a fault here
  return errorNotice(error.message);
}

export function errorNotice(text) {
  return h("div.notice.error", { role: "alert" }, icon("warning"), h("p", text));
}

export function warnings(notices) {
  const items = notices.map(({ message }) => h("div.notice", icon("warning"), h("p", message)));
  if (items.length <= 3) return items.length > 0 && h("div.notices", items);
  const rest = h("div.notices", items.slice(2));
  const more = h("details", h("summary", `${items.length - 2} more warnings`), rest);
  return h("div.notices", items.slice(0, 2), more);
}

/** A place that is filled when its content is ready, so that the rest of a view need not wait. */
export function later(load, text) {
  const place = h("div.stack", spinner(text));
  load().then(
    (content) => fill(place, content),
    (error) => fill(place, failure(error)),
  );
  return place;
}

/**
 * Keeps `place` showing the latest thing asked for. One load runs at a time, and those that
 * were overtaken meanwhile never start: a slider cannot bury the service in requests.
 */
export function following(place, load) {
  let wanted = null;
  let isLoading = false;
  return async (...request) => {
    wanted = request;
    if (isLoading) return;
    isLoading = true;
    place.ariaBusy = "true";
    while (wanted) {
      const next = wanted;
      wanted = null;
      const content = await load(...next).catch(failure);
      if (content !== place.firstChild) fill(place, content);
    }
    place.ariaBusy = null;
    isLoading = false;
  };
}

/** Runs an action once at a time, with its button busy, and shows its refusal in `place`. */
export async function attempt(button, place, action) {
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  fill(place);
  try {
    await action();
  } catch (error) {
    fill(place, failure(error)).scrollIntoView({ block: "nearest" });
  } finally {
    button.ariaBusy = null;
  }
}
