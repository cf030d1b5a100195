// Aliases: which model each one names, its history, and the way back.

import * as calls from "../api/calls.js";
import { send, sendForAll } from "../api/http.js";
import { address } from "../router.js";
import { h } from "../ui/dom.js";
import { ago } from "../ui/format.js";
import { badge, card, pageHeader } from "../ui/layout.js";
import { empty } from "../ui/states.js";
import { pagedTable } from "../ui/table.js";
import { confirmButton, deleteButton, showMove } from "./actions.js";
import { link, modelLink } from "./names.js";

const ACTIONS = { set: "Promoted", forced: "Promoted by force", rollback: "Rolled back" };

export async function aliasesView() {
  const [aliases, models] = await Promise.all([sendForAll(calls.aliases()), send(calls.models())]);
  const byId = new Map(models.items.map((model) => [model.id, model]));
  const named = (id) => (byId.has(id) ? modelLink(byId.get(id)) : link(`/models/${id}`, id));
  const advice = "An alias is a steady name for programs to call. Open a model and press Promote.";
  const open = h("a.button", { href: address("/models") }, "See the models");
  return [
    pageHeader({ heading: "Aliases", facts: ["An alias works wherever a model's id does."] }),
    aliases.length
      ? await Promise.all(aliases.map((alias) => aliasCard(alias, named)))
      : h("section.card", empty("No aliases yet", advice, open)),
  ];
}

async function aliasCard({ name, model_id }, named) {
  const history = calls.aliasHistory(name, { limit: 5 });
  const columns = [
    {
      heading: "Change",
      cell: (move) => [ACTIONS[move.action], " ", move.undone && badge("undone")],
    },
    { heading: "To", cell: (move) => named(move.model_id) },
    { heading: "When", cell: (move) => ago(move.created_at), isMinor: true },
  ];
  const rollBack = confirmButton("Roll back", {
    heading: `Roll back ${name}?`,
    consequence: "Its callers will get the model that it named before.",
    call: calls.rollback(name),
    onDone: showMove,
  });
  const remove = deleteButton("aliases", name, name, "Programs that call it will be refused.");
  return card(
    {
      heading: name,
      note: ["Serves ", named(model_id)],
      tools: [remove, rollBack],
      calls: () => history,
    },
    await pagedTable(columns, history),
  );
}
