// Show the curl or Python that does what the page does.

import { asCurl, asPython } from "../api/snippets.js";
import { openDialog } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { iconButton } from "./icons.js";

const LANGUAGES = { curl: asCurl, Python: asPython };
let language = "curl";

/** `calls` is a function, since a form's or a slider's call changes. */
export function codeButton(subject, calls) {
  return iconButton("code", `Show as code: ${subject}`, () => {
    const box = codeBox(calls);
    openDialog(`${subject}, as code`, box.element).classList.add("wide");
  });
}

export function codeBox(calls) {
  const code = h("code");
  const copy = h("button.quiet", { type: "button", onclick: copyCode }, "Copy");
  const choices = Object.keys(LANGUAGES).map((name) =>
    h("button", { type: "button", onclick: () => update((language = name)) }, name),
  );

  function update() {
    fill(code, LANGUAGES[language]([calls()].flat()));
    fill(copy, "Copy");
    for (const choice of choices) choice.ariaPressed = choice.textContent === language;
  }

  async function copyCode() {
    getSelection().selectAllChildren(code);
    if (!isSecureContext) return fill(copy, "Selected"); // plain HTTP has no clipboard
    await navigator.clipboard.writeText(code.textContent);
    fill(copy, "Copied");
  }

  update();
  const bar = h("div.spread", h("div.segments", choices), copy);
  return { element: h("div.code", bar, h("pre", { tabindex: 0 }, code)), update };
}
