// Every API call that the page makes. The same object is sent, and shown as curl or Python.

const call = (method, path, rest) => ({ method, path: `/v1${path}`, ...rest });
const get = (path, query) => call("GET", path, { query });
const post = (path, body) => call("POST", path, { body });
const part = encodeURIComponent;

// JavaScript has one kind of number. But in a spec `1` is a count and `1.0` a share, and a seed can
// have more digits than it holds.
const AS_WRITTEN = ["max_features", "max_samples", "seed"];
const getWithSpec = (path) => ({
  ...get(path),
  reviver: (key, value, { source }) =>
    typeof value === "number" && AS_WRITTEN.includes(key) ? JSON.rawJSON(source) : value,
});

/** Names the Python client's method for a call, where it has one. */
const python = (base, method, positional = [], named = {}) => ({
  ...base,
  python: { method, positional, named },
});

export const samples = () => get("/samples");
export const loadSample = (name) => python(post(`/samples/${name}`), "sample", [name]);
export const upload = (file, options) =>
  python(call("POST", "/datasets", { file, query: options }), "upload", [file.name], options);
export const datasets = (query) => get("/datasets", query);
export const dataset = (id) => python(get(`/datasets/${id}`), "dataset", [id]);
export const distributions = (id, query) => get(`/datasets/${id}/distributions`, query);
export const rows = (id, limit) =>
  python(get(`/datasets/${id}/rows`, { limit }), "rows", [id], { limit });
export const correct = (id, options) =>
  python(call("PATCH", `/datasets/${id}`, { body: options }), "correct", [id], options);

export const train = (spec) => python(post("/jobs", spec), "submit", [], spec);
export const analyse = (name, spec) =>
  python(post(`/analyses/${name}`, spec), "analyse", [name], spec);
export const jobs = (query) => get("/jobs", query);
export const job = (id) => python(getWithSpec(`/jobs/${id}`), "job", [id]);
export const jobEvents = (id) => python(get(`/jobs/${id}/events`), "wait", [id]);
export const cancel = (id) => python(post(`/jobs/${id}/cancel`), "cancel", [id]);

export const models = (query) => get("/models", query);
export const model = (id) => python(getWithSpec(`/models/${id}`), "model", [id]);
export const rounds = (id) => python(get(`/models/${id}/rounds`, { limit: 1000 }), "rounds", [id]);
export const round = (id, t, query) => get(`/models/${id}/rounds/${t}`, query);
export const weightSample = (id, t, query) => get(`/models/${id}/rounds/${t}/sample`, query);
export const margins = (id, t, query) => get(`/models/${id}/rounds/${t}/margins`, query);
export const hardestRows = (id, query) => get(`/models/${id}/hardest-rows`, query);
export const member = (id, number, query) => get(`/models/${id}/members/${number}`, query);
export const partialDependence = (id, column) =>
  python(get(`/models/${id}/partial-dependence`, { column }), "partial_dependence", [id, column]);
export const predict = (id, records, explain) =>
  python(
    call("POST", `/models/${id}/predict`, {
      query: { $explain: explain },
      body: { rows: records },
    }),
    "predict",
    [id, records],
    { explain },
  );
export const evaluate = (modelIds, datasetId) =>
  python(
    post("/evaluations", { dataset_id: datasetId, model_ids: modelIds }),
    "evaluate",
    [modelIds],
    { dataset_id: datasetId },
  );

export const aliases = () => python(get("/aliases"), "aliases");
export const aliasHistory = (name, query) => get(`/aliases/${part(name)}/history`, query);
export const rollback = (name) =>
  python(post(`/aliases/${part(name)}/rollback`), "rollback", [name]);
export const setAlias = (name, id, options) =>
  python(
    call("PUT", `/aliases/${part(name)}`, { body: { model_id: id, ...options } }),
    "set_alias",
    [name, id],
    options,
  );

export const remove = (collection, id) => call("DELETE", `/${collection}/${part(id)}`);
