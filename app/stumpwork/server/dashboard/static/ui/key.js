// The dialog and the button for entering an API key.

import { storeKey } from "../api/key.js";
import { ask } from "./dialogs.js";
import { h } from "./dom.js";
import { iconButton } from "./icons.js";
import { field } from "./layout.js";
import { errorNotice } from "./states.js";

let asking = null;

/** Resolves to whether a key was given. Calls that are refused together share one dialog. */
export function askForKey(refusal) {
  asking ??= new Promise((resolve) => {
    let isGiven = false;
    const input = h("input", { type: "password", autocomplete: "off", pattern: "[ -~]*" });
    const help = "Make one with `stumpwork keys create`. It is kept until this tab closes.";
    const dialog = ask({
      heading: "Enter an API key",
      content: [refusal && errorNotice(refusal), field("API key", input, help)],
      verb: "Use this key",
      action() {
        storeKey(input.value.trim());
        isGiven = true;
      },
    });
    dialog.addEventListener("close", () => {
      asking = null;
      resolve(isGiven);
    });
  });
  return asking;
}

export function keyButton() {
  return iconButton("key", "Set the API key", async () => {
    if (await askForKey()) location.reload();
  });
}
