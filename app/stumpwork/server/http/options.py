"""Options in a query or a form, read into a pydantic model that also documents them."""

from collections import Counter
from functools import cache
from typing import Any
from urllib.parse import unquote_plus

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError

from stumpwork.errors import InvalidInputError, listing

_LIST = {"type": "array", "items": {"type": "string"}}


@cache
def query_parameters(model: type[BaseModel]) -> list[dict[str, Any]]:
    """Describe a model's fields as OpenAPI query parameters. Lists and mappings repeat."""
    return [
        {
            "name": name,
            "in": "query",
            "description": schema["description"],
            "schema": _LIST
            if schema.get("type") in ("array", "object")
            else schema.get("anyOf", [schema])[0],
        }
        for name, schema in model.model_json_schema()["properties"].items()
    ]


def query_pairs(request: Request) -> list[tuple[str, str]]:
    """Parse the query as `request.query_params` does, but unescape only what needs it."""
    text = request.scope["query_string"].decode("latin-1")
    pairs = [part.partition("=")[::2] for part in text.split("&") if part]
    if "%" not in text and "+" not in text:
        return pairs
    return [(_unescaped(name), _unescaped(value)) for name, value in pairs]


def _unescaped(text: str) -> str:
    return unquote_plus(text) if "%" in text or "+" in text else text


def parse_options[Options: BaseModel](
    model: type[Options], pairs: list[tuple[str, str]]
) -> Options:
    if not pairs:
        return model()
    is_list = {each["name"]: each["schema"] is _LIST for each in query_parameters(model)}
    if unknown := [name for name, _ in pairs if name not in is_list]:
        raise InvalidInputError(
            "invalid_option",
            f"There is no option {listing(unknown)} here. There are {listing(is_list, 30)}.",
        )
    given: dict[str, Any] = single_values([pair for pair in pairs if not is_list[pair[0]]])
    for name, value in pairs:
        if is_list[name]:
            given.setdefault(name, []).append(value)
    return validated(model, given, "query")


def single_values(pairs: list[tuple[str, str]]) -> dict[str, str]:
    given = dict(pairs)
    if len(given) < len(pairs):
        repeated = [name for name, count in Counter(name for name, _ in pairs).items() if count > 1]
        raise InvalidInputError(
            "repeated_parameter", f"The query repeats {listing(repeated)}. Give each once."
        )
    return given


def validated[Parsed: BaseModel](schema: type[Parsed], given: object, place: str) -> Parsed:
    """Validate an object or JSON bytes. Errors carry the schema, for hints about unknown keys."""
    try:
        if isinstance(given, bytes):
            return schema.model_validate_json(given)
        return schema.model_validate(given)
    except ValidationError as error:
        errors = [
            {**each, "loc": (place, *each["loc"]), "schema": schema} for each in error.errors()
        ]
        raise RequestValidationError(errors) from None
