// A form that makes one API call, and shows that call as it is filled in.

import { send, viewSignal } from "../api/http.js";
import { codeBox } from "../ui/code.js";
import { h } from "../ui/dom.js";
import { disclosure } from "../ui/layout.js";
import { attempt } from "../ui/states.js";

/** `call()` gives the call. `onDone(answer, call)` follows, unless the user has left. */
export function callForm({ verb, call, onDone }, ...fields) {
  const button = h("button.primary", verb);
  const refusal = h("div");
  const code = codeBox(call);
  const signal = viewSignal();

  function onsubmit(event) {
    event.preventDefault();
    attempt(button, refusal, async () => {
      const asked = call();
      const answer = await send(asked).catch(pointAtField);
      if (!signal.aborted) await onDone(answer, asked);
    });
  }

  function pointAtField(problem) {
    const name = problem.places?.[0]?.field;
    const control = name && form.querySelector(`[name="${CSS.escape(name)}"]:not(.member *)`);
    if (control) {
      const folded = control.closest("details");
      if (folded) folded.open = true;
      control.focus({ preventScroll: true });
    }
    throw problem;
  }

  const form = h(
    "form.stack",
    { onsubmit, oninput: code.update },
    fields,
    refusal,
    button,
    disclosure("As curl or Python", code.element),
  );
  return Object.assign(form, { showCall: code.update });
}
