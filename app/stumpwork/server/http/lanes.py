"""Run calls in thread pools (lanes) by estimated time, so short ones never wait for long ones."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

import joblib
from anyio import CapacityLimiter, to_thread
from fastapi import Request, Response
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from stumpwork.budget import AbandonedError, Budget, OverBudgetError, current_budget
from stumpwork.errors import BusyError, UnavailableError
from stumpwork.server.settings import Settings

# Work this short runs on the event loop, since handing it to a thread would cost more.
INLINE_SECONDS = 0.005
BATCH_SECONDS = 1.0
QUICK_SECONDS = 0.05
_QUICK_THREADS, _MAX_BATCH_THREADS = 4, 8
_MAX_WAITING_BATCHES, _WAITING_PER_HEAVY_CALL = 200, 8


class Lane:
    def __init__(self, max_seconds: float, n_threads: int, max_waiting: float) -> None:
        self.max_seconds, self.max_calls = max_seconds, n_threads + max_waiting
        self.n_calls = 0  # running or waiting; only changed on the event loop
        self.turns = asyncio.Semaphore(n_threads)
        # Its threads are not counted among those that the other routes share.
        self._threads = CapacityLimiter(n_threads)

    async def run[Result](self, work: Callable[[], Result]) -> Result:
        """Run work on one of the lane's threads. Cancelling does not wait for the thread."""
        return await to_thread.run_sync(work, abandon_on_cancel=True, limiter=self._threads)


class Lanes(NamedTuple):
    quick: Lane
    batch: Lane
    heavy: Lane

    @classmethod
    def of(cls, settings: Settings) -> Lanes:
        n_heavy, n_batch = settings.max_heavy_calls, min(joblib.cpu_count(), _MAX_BATCH_THREADS)
        return cls(
            Lane(QUICK_SECONDS, _QUICK_THREADS, math.inf),
            Lane(BATCH_SECONDS, max(n_batch, 2), _MAX_WAITING_BATCHES),
            Lane(math.inf, n_heavy, _WAITING_PER_HEAVY_CALL * n_heavy),
        )

    def for_call(self, seconds: float) -> Lane:
        return next(lane for lane in self if seconds <= lane.max_seconds)


def lanes_of(request: Request) -> Lanes:
    lanes: Lanes = request.app.state.lanes
    return lanes


async def in_lane[Result](
    request: Request, work: Callable[[], Result], seconds: float = 0.0, inline: bool = False
) -> Result:
    """Run work that has no side effects, restarting it in a slower lane if it goes over budget.

    `seconds` is the estimate so far. Inline work is first tried on the event loop. The request's
    body must have been read.
    """
    budget = Budget(INLINE_SECONDS, seconds)
    if inline:
        token = current_budget.set(budget)
        try:
            return work()
        except OverBudgetError:
            pass
        finally:
            current_budget.reset(token)
    while True:
        lane = lanes_of(request).for_call(budget.seconds)
        budget = Budget(lane.max_seconds, seconds)
        with suppress(OverBudgetError):
            async with _turn(request, lane, budget):
                return await lane.run(work)


async def json_in_lane(request: Request, work: Callable[[], BaseModel]) -> Response:
    """Run work and serialise its result in a lane. FastAPI would do so on the event loop."""
    return await in_lane(
        request, lambda: Response(work().model_dump_json(), media_type="application/json")
    )


@asynccontextmanager
async def write_turn(request: Request, seconds: float) -> AsyncIterator[None]:
    """Wait for a turn for work that must not restart. It may block, so skip the quick lane."""
    async with _turn(request, lanes_of(request).for_call(max(seconds, BATCH_SECONDS)), Budget()):
        yield


async def streamed(request: Request, chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    """Produce each chunk in a separate turn, so that a slow client does not occupy a thread."""
    lane = lanes_of(request).batch
    while True:
        async with lane.turns:
            chunk = await lane.run(lambda: next(chunks, None))
        if chunk is None:
            return
        yield chunk


@asynccontextmanager
async def _turn(request: Request, lane: Lane, budget: Budget) -> AsyncIterator[None]:
    if lane.n_calls >= lane.max_calls:
        raise BusyError(
            "busy", "The service is busy with other long calls, and did nothing. Try again shortly."
        )
    lane.n_calls += 1
    token = current_budget.set(budget)
    turn = asyncio.create_task(lane.turns.acquire())
    watch = asyncio.create_task(_watch_for_disconnect(request, budget, turn))
    try:
        await asyncio.wait([turn])
        if budget.is_abandoned:
            raise AbandonedError
        yield
    except AbandonedError:
        raise ClientDisconnect from None
    except asyncio.CancelledError:  # uvicorn's, when the drain time is up
        raise UnavailableError("stopping", "This process is shutting down. Use another.") from None
    finally:
        budget.is_abandoned = True  # which stops a thread that is still at work
        watch.cancel()
        if not turn.cancel() and not turn.cancelled():
            lane.turns.release()
        current_budget.reset(token)
        lane.n_calls -= 1


async def _watch_for_disconnect(request: Request, budget: Budget, turn: asyncio.Task[Any]) -> None:
    try:
        while (await request.receive())["type"] != "http.disconnect":
            pass
    finally:  # also as the event loop closes, which would otherwise wait for the thread
        budget.is_abandoned = True
        turn.cancel()
