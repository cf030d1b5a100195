// The forms that start a job on a dataset: training, and the two analyses.

import * as calls from "../../api/calls.js";
import { menu } from "../../forms/controls.js";
import { methodFields, objectFields } from "../../forms/fields.js";
import { callForm } from "../../forms/form.js";
import { address, go, query, remember } from "../../router.js";
import { fill, h } from "../../ui/dom.js";
import { card, field } from "../../ui/layout.js";
import { datasetName } from "../names.js";

// These come from the page around the form.
const omit = ["dataset_id", "target", "features", "ignore"];

// A first model should not keep anyone waiting.
const FIRST_TRY = { method: "auto", time_limit: 10 };

const KINDS = {
  training: {
    label: "Train",
    heading: "Train a model",
    verb: "Train",
    call: calls.train,
    fields(context, spec) {
      const union = context.api.body("post", "/v1/jobs");
      const first = (method) =>
        method === "auto"
          ? ["time_limit", "metric", "name"]
          : ["estimator", "n_estimators", "max_depth", "estimators", "name"];
      const values = spec.method ? spec : FIRST_TRY;
      return methodFields(context, union, values, { omit: () => omit, first });
    },
  },
  bias_variance: {
    label: "Bias, variance",
    heading: "Split error into bias and variance",
    verb: "Analyse",
    call: (spec) => calls.analyse("bias-variance", spec),
    fields(context, spec) {
      const schema = context.api.body("post", "/v1/analyses/bias-variance");
      const estimators = [
        { method: "tree", name: "Deep tree" },
        { method: "bagging", name: "Bagged deep trees", n_estimators: 30 },
        { method: "tree", name: "Stump", max_depth: 1 },
        { method: "adaboost", name: "Boosted stumps", max_depth: 1 },
      ];
      return objectFields(
        context,
        schema,
        { estimators, ...spec },
        { omit, first: ["estimators"] },
      );
    },
  },
  weak_learner: {
    label: "Weak learner",
    heading: "Can boosted stumps fit every row?",
    verb: "Test",
    call: (spec) => calls.analyse("weak-learner", spec),
    fields(context, spec) {
      const schema = context.api.body("post", "/v1/analyses/weak-learner");
      return objectFields(context, schema, spec, { omit: [...omit, "mistakes"], first: [] });
    },
  },
};

/** `spec` has the first values, for a job of the `kind` given. */
export function workCard({ api, dataset, others, choice, spec, kind = "training" }) {
  const columns = dataset.columns.map(({ name }) => [name, name]);
  const tests = others.filter(({ id }) => id !== dataset.id).map((it) => [it.id, datasetName(it)]);
  const menus = { weight: columns, column: columns, truth: columns, dataset_id: tests };
  const target = menu(columns, choice.target, null);
  target.element.addEventListener("input", () => choice.aim(target.read()));
  const targetField = field("Column to predict", target.element);
  const place = h("div");
  const buttons = new Map(
    Object.entries(KINDS).map(([name, { label }]) => {
      const onclick = () => {
        remember({ do: name });
        show(name);
      };
      return [name, h("button", { onclick }, label)];
    }),
  );
  const switcher = h("div.segments", { role: "group", "aria-label": "Kind of job" });
  const element = card({ heading: "" }, fill(switcher, [...buttons.values()]), place);

  function show(shown) {
    const { heading, verb, call, fields } = KINDS[shown];
    const settings = fields({ api, menus }, shown === kind ? spec : {});
    function filledIn() {
      const given = settings.read();
      const split = given.validation?.kind === "time" ? undefined : given.validation?.column;
      const features = choice.keys([given.weight, given.truth, split]);
      return call({ dataset_id: dataset.id, target: choice.target, ...given, ...features });
    }
    const onDone = (job) => go(address(`/jobs/${job.id}`, { then: "model" }));
    fill(place, callForm({ verb, call: filledIn, onDone }, targetField, settings.element));
    fill(element.querySelector("h2"), heading);
    for (const [name, button] of buttons) button.ariaPressed = name === shown;
  }

  choice.addEventListener("change", () => place.firstChild.showCall());
  show(buttons.has(query().get("do")) ? query().get("do") : kind);
  return element;
}
