// The place to drop a file, with the options that settle how it is read.

import * as calls from "../api/calls.js";
import { send, viewSignal } from "../api/http.js";
import { objectFields } from "../forms/fields.js";
import { address, go } from "../router.js";
import { codeBox } from "../ui/code.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { disclosure } from "../ui/layout.js";
import { attempt } from "../ui/states.js";

const INVITATION = "Drop a table here, or choose a file";

// It outlives the view, so that a file that was misread can be sent again with other options.
let lastFile = null;

export function uploader(api, showsOptions) {
  const signal = viewSignal();
  const schema = api.query("post", "/v1/datasets");
  const options = objectFields({ api }, schema, {}, { omit: ["types"] });
  const call = (file) => calls.upload(file, options.read());
  const code = codeBox(() => call(lastFile ?? { name: "table.csv" }));
  const input = h("input.unseen", { type: "file", onchange: () => start(input.files[0]) });
  const heading = h("strong", INVITATION);
  const formats = h("span.note", "CSV, Excel, ODS, Parquet, JSON, SPSS, Stata or SAS");
  const zone = h("label.drop", input, icon("upload"), heading, formats);
  const refusal = h("div");
  const again = h("div.actions");
  const settings = disclosure("Reading options", again, options.element, code.element);
  settings.open = showsOptions;
  settings.addEventListener("input", code.update);

  function offerAgain() {
    const onclick = () => start(lastFile);
    fill(again, lastFile && h("button.primary", { onclick }, `Read ${lastFile.name} again`));
    code.update();
  }

  function start(file) {
    if (!file) return;
    attempt(zone, refusal, async () => {
      lastFile = file;
      fill(heading, `Reading ${file.name}`);
      try {
        const dataset = await send(call(file));
        if (!signal.aborted) go(address(`/datasets/${dataset.id}`));
      } catch (error) {
        settings.open ||= error.status === 422;
        offerAgain();
        throw error;
      } finally {
        input.value = "";
        fill(heading, INVITATION);
      }
    });
  }

  // The whole window takes the drop: a near miss would otherwise open the file in the browser.
  const whenDragging = (type, isOver, then) => {
    const listener = (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      zone.classList.toggle("over", isOver);
      then?.(event.dataTransfer.files[0]);
    };
    addEventListener(type, listener, { signal });
  };
  whenDragging("dragover", true);
  whenDragging("dragleave", false);
  whenDragging("drop", false, start);

  offerAgain();
  return h("div.stack.uploader", zone, refusal, settings);
}
