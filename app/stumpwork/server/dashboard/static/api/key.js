// The API key. It is kept for as long as the tab is open, and never goes in an address.

import { ask } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { iconButton } from "../ui/icons.js";
import { field } from "../ui/layout.js";
import { errorNotice } from "../ui/states.js";

// By path, since one host can serve several installs.
const STORED = `stumpwork-key ${location.pathname}`;
let asking = null;

export const storedKey = () => sessionStorage.getItem(STORED);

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
        sessionStorage.setItem(STORED, input.value.trim());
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
