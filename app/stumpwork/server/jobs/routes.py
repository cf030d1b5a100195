"""HTTP routes for jobs: training, scoring, evaluations and analyses."""

from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from contextlib import nullcontext
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import BaseModel

from stumpwork.analyses.evaluation import EvaluationSpec
from stumpwork.analyses.specs import MAX_MISTAKE_CELLS, BiasVarianceSpec, WeakLearnerSpec
from stumpwork.errors import InvalidInputError, TooLargeError
from stumpwork.methods.registry import Spec
from stumpwork.server.datasets.costs import run_on_datasets
from stumpwork.server.http.downloads import negotiate
from stumpwork.server.http.headers import is_json
from stumpwork.server.http.idempotency import IdempotencyDep
from stumpwork.server.http.json_bodies import parse_body
from stumpwork.server.http.lanes import in_lane, streamed
from stumpwork.server.http.parameters import (
    JobId,
    ModelId,
    PagingDep,
    ResourcesDep,
    Wait,
)
from stumpwork.server.http.uploads import received_body
from stumpwork.server.jobs import batch_scoring, events, examples, service
from stumpwork.server.jobs.schemas import Continuation, Job, JobFilter
from stumpwork.server.paging import Page
from stumpwork.server.predictions.costs import SECONDS_PER_BYTE
from stumpwork.server.predictions.formats import MEDIA_TYPES
from stumpwork.server.predictions.routes import FILE_RESPONSES, table_headers
from stumpwork.server.predictions.schemas import ScoredRows, Scoring
from stumpwork.server.predictions.scoring import StoredPredictions
from stumpwork.specs import MAX_ESTIMATORS

router = APIRouter(prefix="/v1", tags=["Jobs"])

_CHECKED_COLUMNS = 2  # about so many are read whole to check a spec
_OTHER_COMMAS = 2**16
_SUBMIT_ROUTE: dict[str, Any] = {
    "status_code": 202,
    "response_description": "The job is queued or running.",
    "responses": {200: {"model": Job, "description": "The job ended within `wait`."}},
}
# Schemas of bodies that FastAPI does not parse, and so does not describe.
EXTRA_SCHEMAS = {"WeakLearnerSpec": WeakLearnerSpec.model_json_schema()}
_WEAK_LEARNER = {
    "required": True,
    "content": {
        "application/json": {
            "schema": {"$ref": "#/components/schemas/WeakLearnerSpec"},
            "examples": examples.WEAK_LEARNER,
        }
    },
}


class _Waiter:
    """Delays a response until its job ends, for at most `wait` seconds."""

    def __init__(
        self, request: Request, response: Response, resources: ResourcesDep, wait: Wait = 0
    ) -> None:
        self.request, self.response, self.resources, self.wait = request, response, resources, wait

    async def wait_for(self, find: Callable[[], Awaitable[Job]]) -> Job:
        with events.stream_slot(self.resources) if self.wait else nullcontext():
            job = await find()
            return await events.wait_for(
                self.resources, job, self.wait, self.request.is_disconnected
            )


class _Submitter:
    def __init__(self, waiter: Annotated[_Waiter, Depends()], idempotency: IdempotencyDep) -> None:
        self._waiter, self._idempotency = waiter, idempotency

    async def submit(self, body: BaseModel, submit: Callable[..., Job], *arguments: Any) -> Job:
        resources, response = self._waiter.resources, self._waiter.response
        create, get = partial(submit, resources, *arguments), partial(service.get, resources)
        work = partial(self._idempotency.create, body.model_dump, create, get)
        ids = [dataset_id] if (dataset_id := getattr(body, "dataset_id", None)) else []
        job = await self._waiter.wait_for(
            partial(run_on_datasets, self._waiter.request, ids, work, _CHECKED_COLUMNS)
        )
        response.status_code = 200 if job.has_ended else 202
        response.headers["Location"] = f"/v1/jobs/{job.id}"
        return job


async def _streamed_job(job_id: JobId, resources: ResourcesDep) -> AsyncIterator[Job]:
    with events.stream_slot(resources):
        yield await run_in_threadpool(service.get, resources, job_id)


SubmitterDep = Annotated[_Submitter, Depends()]


@router.post("/jobs", **_SUBMIT_ROUTE)
async def train(
    spec: Annotated[Spec, Body(openapi_examples=examples.SPECS)], submitter: SubmitterDep
) -> Job:
    """Train a model. Set `wait` to get the finished job, with its `model_id`, in this one call."""
    return await submitter.submit(spec, service.submit, spec)


@router.get("/jobs")
def list_jobs(
    resources: ResourcesDep, wanted: Annotated[JobFilter, Depends()], paging: PagingDep
) -> Page[Job]:
    """The job history, newest first."""
    return service.list_jobs(resources, wanted, paging)


@router.get("/jobs/{job_id}")
async def get_job(job_id: JobId, waiter: Annotated[_Waiter, Depends()]) -> Job:
    """A job and its progress."""
    return await waiter.wait_for(partial(run_in_threadpool, service.get, waiter.resources, job_id))


@router.get("/jobs/{job_id}/events", response_class=EventSourceResponse)
async def stream_job(
    job: Annotated[Job, Depends(_streamed_job)],
    resources: ResourcesDep,
    last_event_id: Annotated[
        int, Header(ge=0, le=MAX_ESTIMATORS, description="Skip rounds up to this one.")
    ] = 0,
) -> AsyncIterable[ServerSentEvent]:
    """Server-sent events until the job ends: `job` when it changes, and `round` for each round."""
    async for event in events.events(resources, job, last_event_id):
        yield event


@router.post("/jobs/{job_id}/cancel")
def cancel_job(job_id: JobId, resources: ResourcesDep) -> Job:
    """Stop a queued or running job. Nothing of its model is kept."""
    return service.cancel(resources, job_id)


@router.delete("/jobs/{job_id}", status_code=204)
def delete_job(job_id: JobId, resources: ResourcesDep) -> None:
    """Remove an ended job from the history, with any predictions. Its model stays."""
    service.remove(resources, job_id)


@router.post("/models/{model_id}/continue", **_SUBMIT_ROUTE)
async def continue_model(model_id: ModelId, body: Continuation, submitter: SubmitterDep) -> Job:
    """Make a new boosted model from this one's rounds and some more, and validate it afresh."""
    return await submitter.submit(body, service.continue_model, model_id, body.more_rounds)


@router.post("/models/{model_id}/scorings", **_SUBMIT_ROUTE)
async def score_dataset(
    model_id: ModelId,
    body: Annotated[Scoring, Body(examples=[{"dataset_id": "sample-iris", "keep": ["species"]}])],
    submitter: SubmitterDep,
) -> Job:
    """Predict for a whole dataset. `GET /v1/jobs/{job_id}/predictions` then gives the answers."""
    return await submitter.submit(body, batch_scoring.submit_scoring, model_id, body)


@router.get("/jobs/{job_id}/predictions", response_model=ScoredRows, responses=FILE_RESPONSES)
async def get_predictions(
    job_id: JobId, request: Request, resources: ResourcesDep, paging: PagingDep
) -> ScoredRows | Response:
    """A scoring job's predictions: a page of JSON, or by `Accept` all of them as CSV or Parquet."""
    file_format = negotiate(request, MEDIA_TYPES)
    stored = await in_lane(request, partial(StoredPredictions, resources, job_id))
    if file_format == "json":
        return await in_lane(request, partial(stored.page, paging))
    headers = table_headers(file_format, stored.result.model_id, stored.result.warnings)
    chunks = streamed(request, stored.chunks(file_format))
    return StreamingResponse(chunks, 200, headers, MEDIA_TYPES[file_format])


@router.post("/evaluations", **_SUBMIT_ROUTE)
async def evaluate_models(spec: EvaluationSpec, submitter: SubmitterDep) -> Job:
    """Score models on a labelled dataset, side by side."""
    return await submitter.submit(spec, batch_scoring.submit_evaluation, spec)


async def _weak_learner_spec(request: Request, resources: ResourcesDep) -> WeakLearnerSpec:
    """Parse the spec in a lane, since `mistakes` can be too long for the event loop."""
    if not is_json(request.scope):
        raise InvalidInputError(
            "invalid_request", "Send JSON, with Content-Type: application/json."
        )

    def parse() -> WeakLearnerSpec:
        if (text := body.read()).count(b",") > MAX_MISTAKE_CELLS + _OTHER_COMMAS:
            message = f"mistakes may have at most {MAX_MISTAKE_CELLS:,} cells. Send fewer."
            raise TooLargeError("too_large", message)
        return parse_body(WeakLearnerSpec, text, resources.settings)

    with await received_body(request, resources.settings) as body:
        return await in_lane(request, parse, body.size * SECONDS_PER_BYTE)


@router.post(
    "/analyses/weak-learner", **_SUBMIT_ROUTE, openapi_extra={"requestBody": _WEAK_LEARNER}
)
async def test_for_weak_learner(
    spec: Annotated[WeakLearnerSpec, Depends(_weak_learner_spec)], submitter: SubmitterDep
) -> Job:
    """Find out whether some hypothesis beats one half under every weighting of the rows."""
    return await submitter.submit(spec, service.submit_weak_learner, spec)


@router.post("/analyses/bias-variance", **_SUBMIT_ROUTE)
async def split_bias_and_variance(
    spec: Annotated[BiasVarianceSpec, Body(openapi_examples=examples.BIAS_VARIANCE)],
    submitter: SubmitterDep,
) -> Job:
    """Split each estimator's squared error into variance, and bias with noise."""
    return await submitter.submit(spec, service.submit_bias_variance, spec)
