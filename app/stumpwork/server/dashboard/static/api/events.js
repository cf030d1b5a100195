// Follow a job's event stream. The browser's own EventSource cannot send a key.

import { jobEvents } from "./calls.js";
import { isPassing, request, viewSignal } from "./http.js";

/**
 * Resolves to the ended job. Until then it calls `onNews(job, rounds)` with the new rounds, and
 * `onBreak()` when the stream breaks, after which it connects again.
 */
export async function followJob(job, onNews, onBreak) {
  const signal = viewSignal();
  let lastRound = 0;
  while (!job.finished_at) {
    signal.throwIfAborted();
    try {
      const response = await request(jobEvents(job.id), { "Last-Event-ID": lastRound });
      for await (const events of batches(response)) {
        const named = (name) => events.filter(({ event }) => event === name).map(dataOf);
        const rounds = named("round");
        lastRound = rounds.at(-1)?.round ?? lastRound;
        job = named("job").at(-1) ?? job;
        onNews(job, rounds);
      }
    } catch (error) {
      if (!isPassing(error)) throw error;
      onBreak();
    }
    if (!job.finished_at) await new Promise((resolve) => setTimeout(resolve, 2000));
  }
  signal.throwIfAborted();
  return job;
}

const dataOf = ({ data }) => JSON.parse(data);

async function* batches(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    const blocks = (unfinished + chunk.value).split("\n\n");
    unfinished = blocks.pop();
    yield blocks.map((block) =>
      Object.fromEntries(block.split("\n").map((line) => line.split(/: (.*)/s))),
    );
  }
}
