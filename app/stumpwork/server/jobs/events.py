"""Wait for a job or stream its events, by polling the database without holding a thread."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from fastapi.concurrency import run_in_threadpool
from fastapi.sse import ServerSentEvent

from stumpwork.errors import BusyError, NotFoundError
from stumpwork.methods.rounds import RoundReport
from stumpwork.server.jobs import service
from stumpwork.server.jobs.schemas import Job
from stumpwork.server.models import service as models
from stumpwork.server.paging import MAX_LIMIT
from stumpwork.server.resources import Resources
from stumpwork.server.storage.failures import suppress_outages

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.01, 0.1
_OWN_WORKER_PAUSE = 0.3
# Shared among all waiting requests, so that many of them cannot crowd out other requests.
_POLLS_PER_SECOND = 200


@contextmanager
def stream_slot(resources: Resources) -> Iterator[None]:
    if resources.n_streams >= resources.settings.max_streams:
        raise BusyError(
            "too_many_streams",
            f"The limit of {resources.settings.max_streams:,} open event streams and waits is "
            "reached. Ask again without `wait`, or raise STUMPWORK_MAX_STREAMS.",
        )
    resources.n_streams += 1
    try:
        yield
    finally:
        resources.n_streams -= 1


async def wait_for(
    resources: Resources, job: Job, seconds: float, is_gone: Callable[[], Awaitable[bool]]
) -> Job:
    """Return the job when it ends, or as it stands when the time is up or the service stops."""
    started, ended = time.monotonic(), asyncio.Event()
    # A worker in this process says when its job ends. Others have to be polled.
    shortest = _OWN_WORKER_PAUSE if resources.settings.workers else _SHORTEST_PAUSE
    wake = partial(asyncio.get_running_loop().call_soon_threadsafe, ended.set)
    resources.job_waiters.add(wake)
    try:
        while not job.has_ended and (waited := time.monotonic() - started) < seconds:
            if resources.stopping.is_set() or await is_gone():
                break
            # Polling less often as time passes adds at most 3% to any job that is not tiny.
            pause = max(min(waited / 30, _LONGEST_PAUSE), shortest)
            with suppress(TimeoutError):
                await asyncio.wait_for(
                    ended.wait(), min(_throttled(resources, pause), seconds - waited)
                )
            ended.clear()
            with suppress_outages():
                job = await run_in_threadpool(service.get, resources, job.id)
    finally:
        resources.job_waiters.discard(wake)
    return job


async def events(
    resources: Resources, job: Job, after_round: int
) -> AsyncIterator[ServerSentEvent]:
    sent: Job | None = None
    while not resources.stopping.is_set():
        with suppress_outages():
            try:
                job, rounds = await run_in_threadpool(_poll, resources, job.id, after_round)
            except NotFoundError:
                return
            for each in rounds:
                yield ServerSentEvent(event="round", id=str(each.round), data=each)
                after_round = each.round
            if len(rounds) == MAX_LIMIT:
                continue
            if job != sent:
                yield ServerSentEvent(event="job", data=job)
                sent = job
            if job.has_ended:
                return
        await asyncio.sleep(_throttled(resources, _LONGEST_PAUSE))


def _poll(resources: Resources, job_id: str, after_round: int) -> tuple[Job, list[RoundReport]]:
    job = service.get(resources, job_id)
    if job.model_id is None:
        return job, []
    return job, models.rounds_after(resources, job.model_id, after_round, MAX_LIMIT)


def _throttled(resources: Resources, pause: float) -> float:
    return max(pause, resources.n_streams / _POLLS_PER_SECOND)
