"""Run work on stored datasets in the lane that suits their size."""

from collections.abc import Callable, Collection
from contextlib import nullcontext

from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from stumpwork.server.http.lanes import QUICK_SECONDS, write_turn
from stumpwork.server.http.parameters import resources_of
from stumpwork.server.storage.records import find_or_none
from stumpwork.server.storage.tables import DatasetRow

_SECONDS_PER_CELL = 1e-7


async def run_on_datasets[Result](
    request: Request,
    dataset_ids: Collection[str],
    work: Callable[[], Result],
    max_columns: int | None = None,
) -> Result:
    """Run work that reads every row of these datasets. Unknown ids count as empty."""
    resources = resources_of(request)

    def count_cells() -> int:
        with resources.database.transaction() as session:
            rows = filter(None, (find_or_none(session, DatasetRow, each) for each in dataset_ids))
            return sum(row.n_rows * len(row.columns[:max_columns]) for row in rows)

    seconds = await run_in_threadpool(count_cells) * _SECONDS_PER_CELL
    async with write_turn(request, seconds) if seconds > QUICK_SECONDS else nullcontext():
        return await run_in_threadpool(work)
