"""The Open Inference Protocol, version 2, over REST: what KServe, Triton and MLServer speak."""

from importlib.metadata import version
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field

from stumpwork.engine.arrays import Array
from stumpwork.errors import InvalidInputError, NotFoundError, quoted
from stumpwork.model import Model
from stumpwork.server.http.headers import header
from stumpwork.server.http.json_bodies import parse_body
from stumpwork.server.http.parameters import IdOrAlias, resources_of
from stumpwork.server.http.protocol_errors import error_responses
from stumpwork.server.monitoring import routes as monitoring
from stumpwork.server.predictions.encoding import Encoded
from stumpwork.server.predictions.routes import Served, served_model
from stumpwork.server.protocols import tensors
from stumpwork.server.protocols.bodies import JSON_LENGTH, handle_body, json_body, respond
from stumpwork.server.protocols.columns import encode_by_name, encode_by_position
from stumpwork.server.protocols.outputs import DecisionOptions, outputs_for, outputs_of_no_rows
from stumpwork.server.protocols.tensors import Tensor
from stumpwork.server.settings import Settings

router = APIRouter(prefix="/v2", responses=error_responses("error"))

_MODEL = "/models/{model_id}"
_VERSION = _MODEL + "/versions/{version}"
_DATATYPES = {"number": "FP64", "boolean": "BOOL"}
_IRIS = {"name": "rows", "shape": [1, 4], "datatype": "FP64", "data": [5.1, 3.5, 1.4, 0.2]}


class RequestParameters(DecisionOptions):
    content_type: str | None = None
    binary_data_output: bool = False


_NO_PARAMETERS = RequestParameters()


class OutputParameters(BaseModel):
    binary_data: bool | None = None
    classification: Literal[0] = 0  # Triton's top classes, which would have another shape


class RequestedOutput(BaseModel):
    name: str
    parameters: OutputParameters | None = None


class InferenceRequest(BaseModel):
    id: str | None = None
    parameters: RequestParameters | None = None
    inputs: list[Tensor] = Field(min_length=1, fail_fast=True)
    outputs: list[RequestedOutput] | None = Field(None, fail_fast=True)


async def _pinned(model_id: IdOrAlias, request: Request) -> Served:
    """Find the model, and check any version in the path. A model's only version is its id."""
    found = await served_model(model_id, request)
    if (wanted := request.path_params.get("version", found.id)) != found.id:
        raise NotFoundError(
            "not_found",
            f"{quoted(model_id)} is at version {quoted(found.id)}, not {quoted(wanted)}. Leave "
            "the version out to get whichever is current.",
        )
    return found


Pinned = Annotated[Served, Depends(_pinned)]


@router.post(_MODEL + "/infer", openapi_extra=json_body({"inputs": [_IRIS]}))
@router.post(_VERSION + "/infer", include_in_schema=False)
async def infer(model_id: IdOrAlias, request: Request) -> Response:
    """Predict by the Open Inference Protocol, with tensors in JSON or in its binary extension."""
    found = await _pinned(model_id, request)
    settings = resources_of(request).settings

    def handle(body: bytes) -> Response:
        length = header(request.scope, JSON_LENGTH.lower().encode(), str(len(body)))
        if not (length.isdecimal() and len(length) < 20 and int(length) <= len(body)):
            raise InvalidInputError(
                "invalid_request", f"{JSON_LENGTH} must be the length of the JSON, in bytes."
            )
        payload = parse_body(InferenceRequest, body[: int(length)], settings)
        settings.check("max_columns", len(payload.inputs), "The number of inputs")
        arrays = tensors.decode(payload.inputs, memoryview(body)[int(length) :])
        encoded = _encode(found.model, payload, arrays, settings)
        return _respond(model_id, found, payload, encoded, settings)

    return await handle_body(request, settings, handle)


@router.get(_MODEL, include_in_schema=False)
@router.get(_VERSION, include_in_schema=False)
def model_metadata(model_id: IdOrAlias, found: Pinned) -> dict[str, Any]:
    inputs = [
        {"name": each.name, "datatype": _DATATYPES.get(each.type, "BYTES"), "shape": [-1, 1]}
        for each in found.model.encoder.features
    ]
    outputs = [
        {"name": name, "datatype": tensors.datatype_of(values), "shape": [-1, values.shape[1]]}
        for name, values in outputs_of_no_rows(found.model).items()
    ]
    about = {"name": model_id, "versions": [found.id], "platform": "stumpwork"}
    return about | {"inputs": inputs, "outputs": outputs}


@router.get(_MODEL + "/config", include_in_schema=False)
@router.get(_VERSION + "/config", include_in_schema=False)
def model_config(model_id: IdOrAlias, found: Pinned) -> dict[str, Any]:
    """Triton's own form of the metadata, which its example clients read."""
    metadata = model_metadata(model_id, found)
    return {"name": model_id, "platform": metadata["platform"], "max_batch_size": 0} | {
        side: [
            {
                "name": each["name"],
                "data_type": "TYPE_" + each["datatype"].replace("BYTES", "STRING"),
                "dims": each["shape"],
            }
            for each in metadata[f"{side}s"]
        ]
        for side in ("input", "output")
    }


@router.get(_MODEL + "/ready", include_in_schema=False, dependencies=[Depends(_pinned)])
@router.get(_VERSION + "/ready", include_in_schema=False, dependencies=[Depends(_pinned)])
async def model_ready(model_id: IdOrAlias) -> dict[str, Any]:
    return {"name": model_id, "ready": True}


@router.get("", include_in_schema=False)
@router.get("/", include_in_schema=False)
def server_metadata() -> dict[str, Any]:
    extensions = ["binary_tensor_data"]
    return {"name": "stumpwork", "version": version("stumpwork"), "extensions": extensions}


@router.get("/health/live", include_in_schema=False)
async def server_live() -> dict[str, bool]:
    return {"live": True}


@router.get("/health/ready", include_in_schema=False, dependencies=[Depends(monitoring.ready)])
async def server_ready() -> dict[str, bool]:
    return {"live": True, "ready": True}


def _encode(
    model: Model, payload: InferenceRequest, arrays: list[Array], settings: Settings
) -> Encoded:
    names = [tensor.name for tensor in payload.inputs]
    is_frame = payload.parameters is not None and payload.parameters.content_type == "pd"
    # A lone tensor that is named for one of the dataset's columns is that column, not a row.
    if len(names) > 1 or is_frame or names[0] in [column.name for column in model.columns]:
        return encode_by_name(model, names, arrays, settings)
    return encode_by_position(model, arrays[0], settings)


def _respond(
    name: str, found: Served, payload: InferenceRequest, encoded: Encoded, settings: Settings
) -> Response:
    given = payload.parameters or _NO_PARAMETERS
    values, warnings = encoded
    wanted = {each.name: each.parameters for each in payload.outputs or []} or {"predict": None}
    outputs = outputs_for(found.model, values, given, wanted, settings)
    written = []
    for output, parameters in wanted.items():
        is_binary = parameters.binary_data if parameters else None
        is_binary = given.binary_data_output if is_binary is None else is_binary
        written.append(tensors.encode(output, outputs[output], is_binary))
    response_parameters = {
        "content_type": given.content_type,
        "warnings": " ".join(warning.message for warning in warnings),
    }
    document = {
        "model_name": name,
        "model_version": found.id,
        **({} if payload.id is None else {"id": payload.id}),
        "parameters": {key: value for key, value in response_parameters.items() if value},
        "outputs": [tensor for tensor, _ in written],
    }
    binary = None if all("data" in tensor for tensor, _ in written) else [raw for _, raw in written]
    return respond(document, sum(each.size for each in outputs.values()), settings, binary)
