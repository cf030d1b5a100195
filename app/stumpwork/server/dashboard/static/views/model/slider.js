// Step through a model's rounds or members, by hand or by playing them.

import { viewSignal } from "../../api/http.js";
import { query, remember } from "../../router.js";
import { h } from "../../ui/dom.js";
import { number } from "../../ui/format.js";
import { iconButton } from "../../ui/icons.js";

const STEP_MS = 280;
// Later rounds change less, so play speeds up, and gets through 5,000 in about half a minute.
const SPEED_UP = 1.06;

/** `onMove(position)` returns a promise, which play waits for. `noun` names it in the address. */
export function slider({ noun, label, last, onMove }) {
  const signal = viewSignal();
  const limits = { min: 1, max: last };
  const range = h("input", { type: "range", ...limits, "aria-label": label });
  const exact = h("input", { type: "number", ...limits, "aria-label": `${label} number` });
  let button = iconButton("play", "Play", toggle);
  let run = null;
  let position;
  let settling;

  function move(wanted) {
    position = Math.min(last, Math.max(1, Math.round(wanted) || 1));
    range.value = exact.value = position;
    range.style.setProperty("--done", `${(100 * (position - 1)) / (last - 1 || 1)}%`);
    // Browsers ignore, or refuse, an address that changes many times a second.
    clearTimeout(settling);
    settling = setTimeout(() => signal.aborted || remember({ [noun]: position }), 200);
    return onMove(position);
  }

  function setRun(next) {
    run = next;
    const replacement = run
      ? iconButton("pause", "Pause", toggle)
      : iconButton("play", "Play", toggle);
    const hadFocus = document.activeElement === button;
    button.replaceWith(replacement);
    button = replacement;
    if (hadFocus) button.focus();
  }

  async function toggle() {
    setRun(run ? null : Symbol());
    const mine = run;
    let next = position === last ? 1 : position + 1;
    while (mine && run === mine && !signal.aborted) {
      await Promise.all([move(next), new Promise((resolve) => setTimeout(resolve, STEP_MS))]);
      if (position === last && run === mine) setRun(null);
      next = Math.max(position + 1, Math.floor(position * SPEED_UP));
    }
  }

  function pick(wanted) {
    if (run) setRun(null);
    move(wanted);
  }

  range.addEventListener("input", () => pick(range.valueAsNumber));
  exact.addEventListener("change", () => pick(exact.valueAsNumber));
  const count = h("span.count", label, exact, `of ${number(last)}`);
  return {
    element: h("div.slider", button, count, range),
    position: () => position,
    pick,
    start: () => move(Number(query().get(noun))),
  };
}
