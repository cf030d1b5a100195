// A table of jobs, which keeps those that are unfinished up to date.

import * as calls from "../../api/calls.js";
import { isPassing, send } from "../../api/http.js";
import { address } from "../../router.js";
import { fill, h } from "../../ui/dom.js";
import { ago, duration, title } from "../../ui/format.js";
import { badge } from "../../ui/layout.js";
import { pagedTable, table } from "../../ui/table.js";
import { jobKind, jobName, link } from "../names.js";

const TONES = { succeeded: "good", failed: "bad", running: "busy" };
const PAUSE_MS = 1500;

export const statusBadge = (job) => badge(title(job.status), TONES[job.status]);

export function timeTaken({ started_at, finished_at }) {
  const end = finished_at ? new Date(finished_at) : Date.now();
  return started_at && duration(Math.max(0, end - new Date(started_at)) / 1000);
}

export async function jobTable(call, whenEmpty, { isPaged }) {
  const unfinished = new Map();
  const changing = (show) => (job) => {
    const place = h("span", show(job));
    const update = (now) => fill(place, show(now));
    if (!job.finished_at) unfinished.set(job.id, [...(unfinished.get(job.id) ?? []), update]);
    return place;
  };
  const columns = [
    { heading: "Name", cell: (job) => link(`/jobs/${job.id}`, jobName(job), { then: "model" }) },
    { heading: "Method", cell: jobKind, isMinor: true },
    {
      heading: "Status",
      cell: (job) => h("a", { href: address(`/jobs/${job.id}`) }, changing(status)(job)),
    },
    { heading: "Time", cell: changing(timeTaken), isNumber: true, isMinor: true },
    { heading: "Submitted", cell: (job) => ago(job.created_at), isMinor: true },
  ];

  async function catchUp() {
    const { items } = await send(calls.jobs({ status: ["queued", "running"], limit: 1000 }));
    for (const [id, updates] of unfinished) {
      const job = items.find((each) => each.id === id) ?? (await send(calls.job(id)));
      for (const update of updates) update(job);
      if (job.finished_at) unfinished.delete(id);
    }
  }

  async function keepUp() {
    if (!element.isConnected) return;
    try {
      if (unfinished.size && !document.hidden) await catchUp();
    } catch (error) {
      if (!isPassing(error)) return;
    }
    setTimeout(keepUp, PAUSE_MS);
  }

  const firstPage = async () => {
    const { items } = await send(call);
    return items.length ? table(columns, items) : whenEmpty;
  };
  const element = h("div", await (isPaged ? pagedTable(columns, call, whenEmpty) : firstPage()));
  setTimeout(keepUp, PAUSE_MS);
  return element;
}

function status(job) {
  const bar = h("progress", { value: job.progress.fraction, "aria-label": "Progress" });
  return h("span.titled", statusBadge(job), job.status === "running" && bar);
}
