// Point an alias at a model.

import * as calls from "../../api/calls.js";
import { send } from "../../api/http.js";
import { suggest } from "../../forms/controls.js";
import { codeBox } from "../../ui/code.js";
import { ask } from "../../ui/dialogs.js";
import { h } from "../../ui/dom.js";
import { disclosure, field } from "../../ui/layout.js";
import { showMove } from "../actions.js";

const HELP = "Programs call the alias, so you can change its model without changing them.";

export function promoteButton(model, aliases) {
  return h("button.primary", { onclick: () => promote(model, aliases) }, "Promote");
}

function promote(model, aliases) {
  const name = h("input", { required: true, placeholder: "production", autocomplete: "off" });
  const force = h("input", { type: "checkbox" });
  // Offered only after a refusal has said what would break, and only for that alias.
  const override = h("label.titled.override", { hidden: true }, force, "Move it anyway");
  name.addEventListener("input", () => {
    override.hidden = true;
    force.checked = false;
  });
  const call = () =>
    calls.setAlias(
      name.value.trim() || name.placeholder,
      model.id,
      force.checked ? { force: true } : {},
    );
  const code = codeBox(call);
  const dialog = ask({
    heading: "Promote to an alias",
    content: [
      field("Alias", name, HELP),
      suggest(
        name,
        aliases.map((alias) => alias.name),
      ),
      disclosure("As curl or Python", code.element),
      override,
    ],
    verb: "Promote",
    async action() {
      const moved = await send(call()).catch((error) => {
        override.hidden = error.status !== 409;
        throw error;
      });
      showMove(moved);
    },
  });
  dialog.addEventListener("input", code.update);
}
