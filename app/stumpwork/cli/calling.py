"""What the commands that call a service share."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stumpwork.cli.printing import fail, fail_on_file, remark

if TYPE_CHECKING:
    from stumpwork import Client

Url = Annotated[
    str | None,
    typer.Option(
        help="The service. Its key is read from STUMPWORK_API_KEY.",
        show_default="STUMPWORK_URL, or http://127.0.0.1:8000",
    ),
]
Table = Annotated[
    Path,
    typer.Argument(
        help="CSV, a workbook, Parquet, JSON, SPSS, Stata or SAS.", exists=True, dir_okay=False
    ),
]
Reading = Annotated[
    list[str] | None,
    typer.Option("--read", metavar="KEY=VALUE", help="How to read the file, such as decimal=,"),
]
ModelName = Annotated[str, typer.Argument(help="A model's id or alias.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print all of it, as JSON.")]
Limit = Annotated[int, typer.Option(min=1, help="Show this many, from the newest.")]


@contextmanager
def connected(url: str | None) -> Iterator[Client]:
    """A client whose errors end the command in words, and whose warnings are printed."""
    from stumpwork import Client, StumpworkError, StumpworkWarning

    with file_errors_in_words(), warnings.catch_warnings():
        warnings.simplefilter("always", StumpworkWarning)
        warnings.showwarning = lambda message, *_, **__: remark(f"Warning: {message}")
        try:
            with Client(url) as client:
                yield client
        except StumpworkError as error:
            fail(str(error))


@contextmanager
def file_errors_in_words() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # the reader has all that it wants, and typer ends quietly
    except OSError as error:
        fail_on_file(error)


def pairs_of(given: list[str] | None) -> list[tuple[str, str]]:
    for each in given or []:
        if "=" not in each:
            raise typer.BadParameter(f"Give KEY=VALUE, not {each!r}.")
    return [each.partition("=")[::2] for each in given or []]


def grouped(pairs: list[tuple[str, str]]) -> dict[str, Any]:
    """As a query's parameters, of which one may be repeated."""
    return {key: [value for each, value in pairs if each == key] for key, _ in pairs}


def json_or_text(value: str) -> Any:
    with suppress(ValueError):
        return json.loads(value)
    return value
