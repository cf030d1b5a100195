// The landing view: start from a file or a sample, or go back to a recent job.

import * as calls from "../api/calls.js";
import { send } from "../api/http.js";
import { openApi } from "../api/schema.js";
import { address, go, query } from "../router.js";
import { h } from "../ui/dom.js";
import { title } from "../ui/format.js";
import { card } from "../ui/layout.js";
import { attempt, empty } from "../ui/states.js";
import { jobTable } from "./job/table.js";
import { uploader } from "./upload.js";

export async function homeView() {
  const recent = calls.jobs({ limit: 8 });
  const none = empty("No jobs yet", "Pick a sample above, then press Train.");
  const [api, samples, jobs] = await Promise.all([
    openApi(),
    send(calls.samples()),
    jobTable(recent, none, { isPaged: false }),
  ]);
  const pitch = "Bring a table and choose a column. Get a model, and see why it is what it is.";
  const all = h("a.button.quiet", { href: address("/jobs") }, "All jobs");
  return [
    h("header.hero", h("h1", { tabindex: -1 }, "Watch an ensemble learn"), h("p", pitch)),
    h("div.start", uploader(api, query().has("options")), sampleList(samples.items)),
    card({ heading: "Recent jobs", tools: all, calls: () => recent }, jobs),
  ];
}

function sampleList(samples) {
  const refusal = h("div");
  const items = samples.map(({ name, description }) => {
    const load = async () => {
      const dataset = await send(calls.loadSample(name));
      go(address(`/datasets/${dataset.id}`));
    };
    const button = h(
      "button.sample",
      { onclick: () => attempt(button, refusal, load) },
      h("strong", title(name)),
      h("span.note", description),
    );
    return h("li", button);
  });
  const loading = () => calls.loadSample(samples[0].name);
  return card({ heading: "Or try a sample", calls: loading }, h("ul.samples", items), refusal);
}
