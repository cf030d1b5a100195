// Buttons that several views share.

import * as calls from "../api/calls.js";
import { send } from "../api/http.js";
import { address, forward, refresh } from "../router.js";
import { codeBox } from "../ui/code.js";
import { ask, openDialog } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { disclosure } from "../ui/layout.js";
import { warnings } from "../ui/states.js";

/** A button that makes its call only once the user has read the consequence. */
export function confirmButton(verb, { heading, consequence, call, onDone }) {
  const onclick = () =>
    ask({
      heading,
      content: [h("p", consequence), disclosure("As curl or Python", codeBox(() => call).element)],
      verb,
      isDangerous: call.method === "DELETE",
      action: () => send(call).then(onDone),
    });
  return h("button.quiet", { onclick }, verb);
}

export function deleteButton(collection, id, name, consequence) {
  const list = address(`/${collection}`);
  return confirmButton("Delete", {
    heading: `Delete ${name}?`,
    consequence,
    call: calls.remove(collection, id),
    onDone: () => (location.hash === list ? refresh() : forward(list)),
  });
}

/** After an alias has moved: the view afresh, and what the move changes for its callers. */
export async function showMove(alias) {
  await refresh();
  if (alias.warnings.length) openDialog(`${alias.name} has moved`, warnings(alias.warnings));
}

/** `source` is `{ job: id }` or `{ model: id }`. */
export function runAgainLink(datasetId, source) {
  const href = address(`/datasets/${datasetId}`, source);
  return h("a.button", { href }, "Run again with changes");
}
