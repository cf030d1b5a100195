// Modal dialogs.

import { h, newId } from "./dom.js";
import { iconButton } from "./icons.js";
import { attempt } from "./states.js";

export function openDialog(heading, ...content) {
  const id = newId();
  const close = () => dialog.close();
  const dialog = h(
    "dialog",
    { "aria-labelledby": id, onclose: () => dialog.remove() },
    h("header", h("h2", { id }, heading), iconButton("close", "Close", close)),
    h("div.stack", content),
  );
  addEventListener("hashchange", close, { once: true });
  document.body.appendChild(dialog).showModal();
  return dialog;
}

/** A dialog with one action. It stays open, with the reason, if the action is refused. */
export function ask({ heading, content, verb, isDangerous = false, action }) {
  const refusal = h("div");
  const button = h(`button.${isDangerous ? "danger" : "primary"}`, verb);
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(button, refusal, async () => {
      await action();
      dialog.close();
    });
  };
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const buttons = h("div.actions.end", cancel, button);
  const dialog = openDialog(heading, h("form.stack", { onsubmit }, content, refusal, buttons));
  (dialog.querySelector("input") ?? cancel).focus();
  return dialog;
}
