// A job that has not ended: its stage, its curves as they grow, and a way to cancel it.

import * as calls from "../../api/calls.js";
import { followJob } from "../../api/events.js";
import { send } from "../../api/http.js";
import { fill, h } from "../../ui/dom.js";
import { counted, title } from "../../ui/format.js";
import { card, row } from "../../ui/layout.js";
import { attempt, errorNotice, failure } from "../../ui/states.js";
import { curveCards } from "../curves.js";

const STAGES = ["preparing", "validating", "fitting", "scoring"];
const BOOSTED = ["adaboost", "gradient_boosting"];

export function progressCards(first, onChange, onEnd) {
  const rounds = [];
  const bar = h("progress.large", { "aria-label": "Progress" });
  const share = h("strong.share");
  const detail = h("span.note");
  const stages = STAGES.map((stage) => h("li", title(stage)));
  const trouble = h("div");
  const stop = () => send(calls.cancel(first.id));
  const cancel = h("button", { onclick: () => attempt(cancel, trouble, stop) }, "Cancel");
  const waiting = "The curves start once validation is done, when the served model is fitted.";
  const curvesPlace = h(
    "div.stack",
    BOOSTED.includes(first.spec.method) && h("p.awaited", waiting),
  );
  let curves = null;
  let isBroken = false;

  async function showRounds(job) {
    curves ??= send(calls.model(job.model_id)).then((model) => {
      const made = curveCards(model, rounds, { isLive: true });
      fill(curvesPlace, made.error, row(made.others));
      return made;
    });
    (await curves).show(rounds);
  }

  function onNews(job, newRounds) {
    const { fraction, stage } = job.progress;
    bar.value = fraction;
    fill(share, `${Math.floor(100 * fraction)}%`);
    fill(detail, describe(job, rounds.push(...newRounds)));
    stages.forEach((item, at) => {
      item.ariaCurrent = STAGES[at] === stage ? "step" : null;
      item.classList.toggle("done", at < STAGES.indexOf(stage));
    });
    if (isBroken) fill(trouble);
    isBroken = false;
    if (newRounds.length && job.model_id) showRounds(job).catch(giveUp);
    onChange(job);
  }

  function onBreak() {
    isBroken = true;
    fill(trouble, errorNotice("The service is not answering. This will carry on when it does."));
  }

  const giveUp = (error) => fill(trouble, failure(error));

  onNews(first, []);
  followJob(first, onNews, onBreak).then(onEnd, giveUp);
  return [
    card(
      { heading: "Progress", tools: cancel, calls: () => calls.jobEvents(first.id) },
      h("div.titled", share, detail),
      bar,
      first.kind === "training" && h("ol.stages", stages),
      trouble,
    ),
    curvesPlace,
  ];
}

function describe({ status, attempt: tries }, nRounds) {
  if (status === "queued") return "Waiting for a worker. Jobs start in the order of submission.";
  const resumed = tries > 1 ? `Attempt ${tries}, since a worker stopped. ` : "";
  return `${resumed}${nRounds ? `${counted(nRounds, "round")} so far` : ""}`;
}
