// Show the view that the address names. All of a view's state that is worth a link is in it.

import { abandonReads } from "./api/http.js";
import { h } from "./ui/dom.js";
import { deadEnd, isAbandoned, spinner } from "./ui/states.js";

const main = document.querySelector("main");
let routes = [];
let visits = 0;

export function startRouter(table) {
  routes = table;
  addEventListener("hashchange", refresh);
  refresh();
}

export function address(path, parameters = {}) {
  const search = withParameters(new URLSearchParams(), parameters);
  return `#${path}${search.size ? "?" : ""}${search}`;
}

export const query = () => here().searchParams;
export const go = (hash) => location.assign(hash);
/** Go on without leaving a step for the Back button to return to. */
export const forward = (hash) => location.replace(hash);

/** Put state in the address without showing the view afresh. */
export function remember(parameters) {
  const url = here();
  withParameters(url.searchParams, parameters);
  history.replaceState(null, "", `#${url.pathname}${url.search}`);
}

export async function refresh() {
  const visit = ++visits;
  abandonReads();
  const path = here().pathname;
  markSection(path);
  const wasOnTab = document.activeElement.closest(".tabs");
  main.inert = true;
  const slow = setTimeout(() => visit === visits && main.replaceChildren(spinner()), 400);
  const content = await render(path);
  clearTimeout(slow);
  if (visit !== visits) return;
  main.inert = false;
  main.replaceChildren(h("div.view", content));
  const heading = main.querySelector("h1");
  document.title = `${heading.textContent} · Stumpwork`;
  scrollTo(0, 0);
  // Keyboard and screen reader users go on from the new view, or from the tab that they chose.
  if (visit > 1) ((wasOnTab && main.querySelector(".tabs [aria-current]")) ?? heading).focus();
}

async function render(path) {
  const route = routes.find(([pattern]) => pattern.test(path));
  if (!route) return deadEnd("There is no such page", "The link may be incomplete.");
  const [pattern, view] = route;
  try {
    return await view(...pattern.exec(path).slice(1));
  } catch (error) {
    if (!isAbandoned(error) && error.status === undefined) reportError(error);
    if (error.status === 404) return deadEnd("Not found", error.message);
    return deadEnd("This view could not be shown", error.message, refresh);
  }
}

const here = () => new URL(`${location.origin}/${location.hash.replace(/^#\/?/, "")}`);

function withParameters(search, parameters) {
  for (const [name, value] of Object.entries(parameters)) {
    search.delete(name);
    for (const each of [value ?? []].flat()) if (each !== "") search.append(name, each);
  }
  return search;
}

function markSection(path) {
  for (const link of document.querySelectorAll(".top nav a")) {
    link.ariaCurrent = link.hash && `#${path}`.startsWith(link.hash) ? "page" : null;
  }
}
