"""Follow a job without holding a thread. The database is the only link to its worker."""

import asyncio
import time
from collections.abc import AsyncIterator

from fastapi.concurrency import run_in_threadpool
from fastapi.sse import ServerSentEvent

from app.errors import NotFoundError
from app.jobs import service
from app.jobs.schemas import Job
from app.models import service as models
from app.paging import MAX_LIMIT
from app.resources import Resources

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.01, 0.1


async def wait_for(resources: Resources, job: Job, seconds: float) -> Job:
    """Return the job when it ends, or as it stands when the time is up."""
    started = time.monotonic()
    while not job.has_ended and (waited := time.monotonic() - started) < seconds:
        # Looking less often as time passes adds at most 3% to any job that is not tiny.
        pause = min(max(waited / 30, _SHORTEST_PAUSE), _LONGEST_PAUSE, seconds - waited)
        await asyncio.sleep(pause)
        job = await run_in_threadpool(service.get, resources, job.id)
    return job


async def events(
    resources: Resources, job: Job, after_round: int
) -> AsyncIterator[ServerSentEvent]:
    sent: Job | None = None
    while True:
        if sent and sent.model_id not in (None, job.model_id):
            after_round = 0  # a new attempt writes its rounds afresh
        while job.model_id and (
            rounds := await run_in_threadpool(
                models.rounds_after, resources, job.model_id, after_round, MAX_LIMIT
            )
        ):
            for each in rounds:
                yield ServerSentEvent(event="round", id=str(each.round), data=each)
            after_round = rounds[-1].round
        if job != sent:
            yield ServerSentEvent(event="job", data=job)
            sent = job
        if job.has_ended:
            return
        await asyncio.sleep(_LONGEST_PAUSE)
        try:
            job = await run_in_threadpool(service.get, resources, job.id)
        except NotFoundError:
            return
