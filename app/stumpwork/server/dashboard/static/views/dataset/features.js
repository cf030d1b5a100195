// Which columns to learn from: ticked in the table, and sent by the form.

export class FeatureChoice extends EventTarget {
  #columns;
  #listed;
  #ticked = new Map();

  constructor(columns, { target, features, ignore }) {
    super();
    this.#columns = columns;
    this.#listed = features;
    this.target = target;
    if (features) for (const { name } of columns) this.#ticked.set(name, false);
    for (const name of features ?? []) this.#ticked.set(name, true);
    for (const name of ignore ?? []) this.#ticked.set(name, false);
  }

  uses({ name, type }) {
    return name !== this.target && (this.#ticked.get(name) ?? type !== "text");
  }

  tick(name, isUsed) {
    this.#ticked.set(name, isUsed);
    this.#announce();
  }

  aim(target) {
    this.target = target;
    this.#announce();
  }

  retype(columns) {
    this.#columns = columns;
    this.#announce();
  }

  /** The spec's keys. `reserved` columns have another part in it, and so are not features. */
  keys(reserved) {
    const others = this.#columns.filter(({ name }) => ![this.target, ...reserved].includes(name));
    const names = (columns) => columns.map(({ name }) => name);
    const used = others.filter((column) => this.uses(column));
    if (this.#listed) {
      // An earlier spec's list keeps its order, which a model's random choices depend on.
      const kept = this.#listed.filter((name) => this.uses({ name }));
      return { features: [...new Set([...kept, ...names(used)])] };
    }
    // The service leaves text out unless `features` names it.
    if (used.some(({ type }) => type === "text")) return { features: names(used) };
    const unticked = ({ name }) => name !== this.target && this.#ticked.get(name) === false;
    const ignore = names(this.#columns.filter(unticked));
    return ignore.length ? { ignore } : {};
  }

  #announce() {
    this.dispatchEvent(new Event("change"));
  }
}
