"""The client: a method for each step from a table to a model in use."""

import io
import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, Protocol, Self, overload

import numpy as np
import polars as pl

from stumpwork.client._connection import Connection, FileFormat, path_to
from stumpwork.client._errors import ApiError, JobError, UnreachableError, warn_of
from stumpwork.client._files import File, saving
from stumpwork.client._frames import (
    Array,
    ArrowStream,
    Data,
    Rows,
    as_features,
    categories_of,
    frame_of,
    in_kind_of,
    loaded,
    opened,
    plain_rows,
    with_column,
)
from stumpwork.client._progress import progress_bar
from stumpwork.client._records import Alias, Dataset, Job, Model, Status

if TYPE_CHECKING:
    import pandas as pd

_PASSING_STATUSES = (429, 502, 503, 504)
_LONGEST_NAME = 200
_EVALUATED = ("model_id", "name", "method", "n_rows", "n_training_rows")
_PAGE = 1_000
_SECONDS_PER_LOOK = 0.25
_PATIENCE_SECONDS = 60


class Estimator(Protocol):
    """A fitted estimator of `stumpwork.estimators`."""

    def to_bytes(self) -> bytes: ...


class Client:
    """Calls one service. Wherever a model is asked for, its id or an alias will do.

    url and api_key default to STUMPWORK_URL and STUMPWORK_API_KEY. timeout is the seconds that
    the service may stay silent in one call. progress shows jobs on standard error as they run.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float | None = 600,
        progress: bool = True,
    ) -> None:
        self._connection = Connection(url, api_key, timeout)
        self.url, self.progress = self._connection.url, progress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def request(
        self, method: str, path: str, params: Mapping[str, Any] | None = None, json: Any = None
    ) -> Any:
        """Any call of the API. It gives the answer's JSON, or None if there is none."""
        return self._connection.json(method, path, params, json=json)

    def items(self, path: str, limit: int | None = None, **params: Any) -> list[dict[str, Any]]:
        """The items of any list in the API, over as many pages as it takes."""

        def paged() -> Iterator[dict[str, Any]]:
            cursor, size = "", min(limit or _PAGE, _PAGE)
            while cursor is not None:
                page = self.request("GET", path, params | {"limit": size, "cursor": cursor or None})
                yield from page["items"]
                cursor = page["next_cursor"]

        return list(islice(paged(), limit))

    def delete(self, record: Dataset | Job | Model | Alias) -> None:
        if isinstance(record, Alias):
            self.request("DELETE", path_to("aliases", record.name))
        else:
            self.request("DELETE", path_to(f"{type(record).__name__.lower()}s", record.id))

    # Datasets

    def upload(self, data: Data, name: str | None = None, **reading: Any) -> Dataset:
        """Store a file, frame or array. The options of an upload, such as `types`, are keywords."""
        return self._upload(loaded(data), name, reading)

    def sample(self, name: str) -> Dataset:
        return Dataset(**self.request("POST", path_to("samples", name)))

    def dataset(self, dataset_id: str) -> Dataset:
        return Dataset(**self.request("GET", path_to("datasets", dataset_id)))

    def datasets(self, limit: int | None = None) -> list[Dataset]:
        return [Dataset(**each) for each in self.items("/v1/datasets", limit)]

    def rows(self, dataset: Dataset | str, limit: int | None = 100) -> pl.DataFrame:
        """The first rows, as they were read."""
        return frame_of(self.items(path_to("datasets", _id(dataset), "rows"), limit))

    def correct(self, dataset: Dataset | str, **options: Any) -> Dataset:
        """Read a dataset's cells afresh, with `types` or other options, or give it a `name`."""
        return Dataset(**self.request("PATCH", path_to("datasets", _id(dataset)), json=options))

    # Jobs

    def train(self, data: Data | Dataset | None = None, **spec: Any) -> Model:
        """Upload if need be, train and wait.

        The keywords are a spec's keys, such as `target`, and `reading`: the options of an upload.
        With a frame or an array, `target` and `weight` may be the values themselves.
        """
        model = self.model(self.wait(self.submit(data, **spec)).model_id or "")
        warn_of(model.warnings)
        return model

    def submit(self, data: Data | Dataset | None = None, **spec: Any) -> Job:
        """As `train`, without waiting. The method is `auto` unless one is given."""
        return self._start("/v1/jobs", data, {"method": "auto"} | spec)

    def analyse(
        self,
        analysis: Literal["weak-learner", "bias-variance"],
        data: Data | Dataset | None = None,
        **spec: Any,
    ) -> dict[str, Any]:
        return self.wait(self._start(path_to("analyses", analysis), data, spec)).result or {}

    def wait(self, job: Job | str, timeout: float | None = None) -> Job:
        """The job once it has succeeded. If this is interrupted or times out, the job goes on."""
        started = time.monotonic()
        job = self.job(job) if isinstance(job, str) else job
        with progress_bar(self.progress) as show:
            show(job)
            while job.finished_at is None:
                if timeout is not None and time.monotonic() - started >= timeout:
                    raise TimeoutError(f"Job {job.id} is still {job.status} after {timeout} s.")
                show(job := self._next_look(job))
        if job.status != "succeeded":
            raise JobError(job.error.detail if job.error else f"Job {job.id} was cancelled.", job)
        return job

    def job(self, job_id: str) -> Job:
        return Job(**self.request("GET", path_to("jobs", job_id)))

    def jobs(
        self, status: Status | Sequence[str] | None = None, limit: int | None = None, **filters: Any
    ) -> list[Job]:
        """Newest first. The filters are those of the API, such as `name` and `method`."""
        return [Job(**each) for each in self.items("/v1/jobs", limit, status=status, **filters)]

    def cancel(self, job: Job | str) -> Job:
        return Job(**self.request("POST", path_to("jobs", _id(job), "cancel")))

    # Models

    def model(self, id_or_alias: str) -> Model:
        return Model.from_answer(self.request("GET", path_to("models", id_or_alias)), self)

    def models(self, limit: int | None = None, **filters: Any) -> list[Model]:
        return [
            Model.from_answer(each, self) for each in self.items("/v1/models", limit, **filters)
        ]

    def rounds(self, model: Model | str) -> pl.DataFrame:
        return frame_of(self.items(path_to("models", _id(model), "rounds")))

    def partial_dependence(self, model: Model | str, column: str, **options: Any) -> pl.DataFrame:
        """For each `value` of the column and each `class`: the `mean` prediction, and its range."""
        path = path_to("models", _id(model), "partial-dependence")
        answer = self.request("GET", path, {"column": column} | options)
        warn_of(answer["warnings"])
        frame = frame_of(answer["points"])
        if answer["classes"]:
            classes = pl.Series("class", [answer["classes"]] * len(frame))
            frame = frame.insert_column(1, classes)
        return frame.explode(pl.selectors.list())

    def evaluate(
        self, models: Sequence[Model | str], data: Data | Dataset | None = None, **spec: Any
    ) -> pl.DataFrame:
        """A row of scores for each model. A name that ends in `_se` is a standard error."""
        models = [models] if isinstance(models, str | Model) else models
        spec["model_ids"] = [*map(_id, models)]
        if isinstance(data, np.ndarray) and models:
            data = as_features(data, self._record(models[0]))
        if _are_values(spec.get("target")) and not isinstance(data, Dataset | None):
            data, values = loaded(data), spec.pop("target")
            for name in {self._record(each).target for each in models}:
                data = _with_target(data, values, spec, name)[0]
        elif "target" in spec:
            raise TypeError("Each model knows its target's name. Omit target, or give its values.")
        result = self.wait(self._start("/v1/evaluations", data, spec)).result or {}
        warn_of(result["warnings"])
        rows = []
        for each in result["models"]:
            warn_of(each["warnings"], f"Model {each['model_id']}: ")
            about = {name: each[name] for name in _EVALUATED}
            errors = {f"{name}_se": error for name, error in each["standard_error"].items()}
            rows.append(about | each["metrics"] | errors)
            if gap := each["behind_best"]:
                rows[-1] |= {
                    "behind_best": gap["difference"],
                    "behind_best_se": gap["standard_error"],
                }
        return frame_of(rows)

    def download_model(self, model: Model | str, path: File) -> None:
        with (
            self._connection.stream("GET", path_to("models", _id(model), "file")) as response,
            saving(path) as file,
        ):
            file.writelines(response.iter_bytes())

    def upload_model(self, path: File | Estimator, name: str | None = None) -> Model:
        """Serve a model file, or a fitted estimator of `stumpwork.estimators`."""
        if isinstance(path, str | os.PathLike):
            content: AbstractContextManager[BinaryIO] = opened(path)
        elif hasattr(path, "to_bytes"):
            content = nullcontext(io.BytesIO(path.to_bytes()))
        else:
            raise TypeError(
                f"Give a model file or one of stumpwork.estimators, not {type(path).__name__}. "
                "Of a search, give its best_estimator_. A pipeline's other steps cannot be served."
            )
        with content as file:
            answer = self._connection.json("POST", "/v1/models", {"name": name}, file=file)
        return Model.from_answer(answer, self)

    # Predictions

    @overload
    def predict(
        self, model: Model | str, data: File | Rows | pl.DataFrame | Array, **options: Any
    ) -> pl.DataFrame: ...
    @overload
    def predict(self, model: Model | str, data: pd.DataFrame, **options: Any) -> pd.DataFrame: ...
    @overload
    def predict(self, model: Model | str, data: ArrowStream, **options: Any) -> pl.DataFrame: ...  # type: ignore[overload-cannot-match]
    def predict(self, model: Model | str, data: Any, **options: Any) -> Any:
        """A row for each row: in a pandas frame with the same index if given one, else in polars.

        The options are those of `write_predictions`.
        """
        data, buffer = loaded(data), io.BytesIO()
        model_id = self.write_predictions(model, data, buffer, "parquet", **options)
        keep = options.get("keep") or []
        predictions = _read_predictions(buffer.getvalue(), model_id)
        return in_kind_of(data, predictions, [keep] if isinstance(keep, str) else keep)

    def write_predictions(
        self,
        model: Model | str,
        data: Data | Rows,
        output: BinaryIO,
        file_format: FileFormat = "csv",
        reading: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> str | None:
        """Stream predictions into an open file.

        This gives the id of the model that answered, except for JSON, which holds it.

        The options are the API's without their `$`, such as `keep`, `explain` and `threshold`.
        reading holds the options of an upload.
        """
        if isinstance(data, list | tuple) and not all(isinstance(row, Mapping) for row in data):
            data = np.array(data, object)
        if isinstance(data, np.ndarray):
            data = as_features(data, self._record(model))
        path = path_to("models", _id(model), "predict")
        params = _query(reading or {}) | {
            "$" + name.removeprefix("$"): value for name, value in options.items()
        }
        rows = {"rows": plain_rows(data)} if isinstance(data, list | tuple) else None
        with (
            nullcontext() if rows else opened(data) as file,
            self._connection.stream(
                "POST", path, params, json=rows, file=file, accept=file_format
            ) as response,
        ):
            output.writelines(response.iter_bytes())
        return _heed(response.headers)

    def score(
        self, model: Model | str, data: Data | Dataset | None = None, **spec: Any
    ) -> pl.DataFrame:
        """Predict for a dataset in a job, which keeps the predictions on the service."""
        if isinstance(data, np.ndarray):
            data = as_features(data, self._record(model))
        job = self._start(path_to("models", _id(model), "scorings"), data, spec)
        return self.predictions(self.wait(job))

    def predictions(self, job: Job | str) -> pl.DataFrame:
        """What a scoring job kept."""
        path = path_to("jobs", _id(job), "predictions")
        with self._connection.stream("GET", path, accept="parquet") as response:
            return _read_predictions(response.read(), _heed(response.headers))

    # Aliases

    def set_alias(self, name: str, model: Model | str, force: bool = False) -> Alias:
        """Make an alias or move it. A move that would break its callers must be forced."""
        body = {"model_id": _id(model), "force": force}
        return _moved(self.request("PUT", path_to("aliases", name), json=body))

    def rollback(self, name: str) -> Alias:
        return _moved(self.request("POST", path_to("aliases", name, "rollback")))

    def alias(self, name: str) -> Alias:
        return Alias(**self.request("GET", path_to("aliases", name)))

    def aliases(self, limit: int | None = None) -> list[Alias]:
        return [Alias(**each) for each in self.items("/v1/aliases", limit)]

    def alias_history(self, name: str) -> pl.DataFrame:
        return frame_of(self.items(path_to("aliases", name, "history")))

    def _record(self, model: Model | str) -> Model:
        return self.model(model) if isinstance(model, str) else model

    def _start(self, path: str, data: Data | Dataset | None, spec: dict[str, Any]) -> Job:
        if data is None:
            for role in filter(lambda key: _are_values(spec.get(key)), ("target", "weight")):
                raise TypeError(f"With a dataset, {role} is the name of one of its columns.")
            return Job(**self.request("POST", path, json=spec))
        if "dataset_id" in spec:
            raise TypeError("Give a table or a dataset_id, not both.")
        if isinstance(data, Dataset):
            return self._start(path, None, spec | {"dataset_id": data.id})
        data = loaded(data)
        if _are_values(spec.get("target")):
            data, spec["target"] = _with_target(data, spec["target"], spec)
        if _are_values(spec.get("weight")):
            data, spec["weight"] = with_column(data, spec["weight"], "weight")
        dataset = self._upload(data, None, spec.pop("reading", {}), spec.get("target"))
        try:
            return self._start(path, dataset, spec)
        except ApiError as refusal:
            if refusal.status < 500:  # the caller never learns its id, so would be left with it
                self.delete(dataset)
            raise

    def _upload(
        self, data: Data, name: str | None, reading: dict[str, Any], target: str | None = None
    ) -> Dataset:
        # As a category, a target of numbers would come back as text.
        if types := {each: "category" for each in categories_of(data) if each != target}:
            reading = reading | {"types": types | reading.get("types", {})}
        if name is None and isinstance(data, str | os.PathLike):
            name = Path(data).name[:_LONGEST_NAME]
        with opened(data) as file:
            params = _query(reading) | {"name": name}
            dataset = Dataset(**self._connection.json("POST", "/v1/datasets", params, file=file))
        warn_of(dataset.warnings)
        return dataset

    def _next_look(self, job: Job) -> Job:
        """A job outlives a restart of the service, so a wait for it should too."""
        deadline, wait = time.monotonic() + _PATIENCE_SECONDS, _SECONDS_PER_LOOK
        while True:
            try:
                return Job(**self.request("GET", path_to("jobs", job.id), {"wait": wait}))
            except (UnreachableError, ApiError) as error:
                is_passing = not isinstance(error, ApiError) or error.status in _PASSING_STATUSES
                if not is_passing or time.monotonic() > deadline:
                    raise
            # A service that has too many waits open still answers a plain look.
            time.sleep(_SECONDS_PER_LOOK)
            wait = 0


def _id(record: Dataset | Job | Model | str) -> str:
    return record if isinstance(record, str) else record.id


def _are_values(given: Any) -> bool:
    return np.ndim(given) > 0


def _with_target(
    data: Any, values: Any, spec: dict[str, Any], name: str = ""
) -> tuple[pl.DataFrame, str]:
    """Add the values, and set spec's `reading` so that "a" is not "A" and -999 is a number."""
    frame, name = with_column(data, values, "target", name)
    reading = {"letter_case": "keep"} | spec.get("reading", {})
    types = {name: "number"} if frame.schema[name].is_numeric() else {}
    spec["reading"] = reading | {"types": types | reading.get("types", {})}
    return frame, name


def _query(options: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: json.dumps(value) if isinstance(value, dict) else value
        for name, value in options.items()
    }


def _heed(headers: Mapping[str, str]) -> str | None:
    """Warn of what a file of predictions has no place for, and give its model's id."""
    warn_of(json.loads(headers.get("Stumpwork-Warnings", "[]")))
    return headers.get("Stumpwork-Model-Id")


def _read_predictions(content: bytes, model_id: str | None) -> pl.DataFrame:
    frame = pl.read_parquet(content)
    return frame if "model_id" in frame else frame.with_columns(model_id=pl.lit(model_id))


def _moved(answer: dict[str, Any]) -> Alias:
    warn_of(answer["warnings"])
    return Alias(**answer)
