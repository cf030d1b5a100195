"""Refuse a request whose response would be too large, or take too long."""

from collections.abc import Iterable, Iterator

from stumpwork.errors import TooLargeError, counted
from stumpwork.model import Model
from stumpwork.server.predictions.batches import Batch
from stumpwork.server.predictions.costs import values_per_row
from stumpwork.server.predictions.results import max_explained_rows
from stumpwork.server.predictions.schemas import Options
from stumpwork.server.settings import Settings

_BYTES_PER_VALUE = 20
_USE_A_JOB = "Send fewer, or upload the rows as a dataset and POST /v1/models/{id}/scorings"


def check_response_size(
    model: Model, n_rows: int, per_row: int, n_bytes: int, settings: Settings
) -> None:
    """Raise if the response has more values than both the setting and the request's bytes."""
    if n_rows > 1:  # a long label is repeated
        per_row += max(map(len, map(str, model.target.classes)), default=0) // _BYTES_PER_VALUE
    if n_rows * per_row > (most := max(settings.max_answer_values, n_bytes)):
        raise TooLargeError(
            "too_large",
            f"The answer would be over the limit of {most:,} values. At {per_row:,} a row, that is "
            f"{counted(most // per_row, 'row')}. {_USE_A_JOB}, or raise "
            "STUMPWORK_MAX_ANSWER_VALUES.",
        )


def within_limits(
    model: Model, rows: Iterable[Batch], options: Options, n_bytes: int, settings: Settings
) -> Iterator[Batch]:
    """Pass batches on, checking the limits before each is predicted."""
    max_rows, n_rows = max_explained_rows(model, options) if options.explain else None, 0
    for batch in rows:
        n_rows += batch.values.shape[1]
        check_response_size(model, n_rows, values_per_row(model, options), n_bytes, settings)
        if max_rows is not None and n_rows > max_rows:
            raise TooLargeError(
                "too_large",
                f"This model explains at most {counted(max_rows, 'row')} in one request. "
                f'{_USE_A_JOB} with "explain": true.',
            )
        yield batch
