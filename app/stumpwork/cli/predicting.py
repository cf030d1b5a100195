"""Commands that use a model on a table."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

import typer

from stumpwork.cli.calling import (
    Reading,
    Table,
    Url,
    connected,
    file_errors_in_words,
    grouped,
    pairs_of,
)
from stumpwork.cli.printing import fail, print_table, remark

commands = typer.Typer()

FileFormat = Literal["csv", "parquet", "json"]
type Pairs = list[tuple[str, str]]

_FORMATS: dict[str, FileFormat] = {".parquet": "parquet", ".json": "json", ".csv": "csv", "": "csv"}


@commands.command()
def predict(
    model: Annotated[
        str, typer.Argument(help="A model file, which needs no service; else an id or alias.")
    ],
    file: Table,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", dir_okay=False, show_default="standard output"),
    ] = None,
    file_format: Annotated[
        FileFormat | None, typer.Option("--format", show_default="by the output's name")
    ] = None,
    keep: Annotated[list[str] | None, typer.Option(help="A column to carry along.")] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add contributions.")] = False,
    keys: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="An option, such as threshold=0.3."),
    ] = None,
    reading: Reading = None,
    url: Url = None,
) -> None:
    """Predict for each row of a table, with a service or with a model file."""
    from stumpwork.client._files import on_disk, saving

    is_file = Path(model).is_file()
    if not is_file and (Path(model).name != model or model.endswith(".stumpwork")):
        fail(f"There is no model file {model!r}. Check the path, or give an id or alias.")
    inputs = [file, Path(model)] if is_file else [file]
    if output and output.exists() and any(map(output.samefile, inputs)):
        fail("The output would replace an input. Give --output another name.")
    if not (file_format := file_format or _FORMATS.get(output.suffix.lower() if output else "")):
        fail("End the output's name with .csv, .parquet or .json, or give --format.")
    given = [*pairs_of(keys), *(("keep", name) for name in keep or [])]
    options = [(f"${key}", value) for key, value in given] + [("$explain", "true")] * explain
    with file_errors_in_words(), saving(output) if output else nullcontext(sys.stdout.buffer) as to:
        if is_file:
            with on_disk(file) as table:
                _predict_here(Path(model), table, to, file_format, options, pairs_of(reading))
        else:
            with connected(url) as client:
                read, asked = grouped(pairs_of(reading)), grouped(options)
                if by := client.write_predictions(model, file, to, file_format, read, **asked):
                    remark(f"Predicted by model {by}.")


@commands.command()
def evaluate(
    file: Table,
    models: Annotated[list[str], typer.Argument(help="Their ids or aliases.")],
    reading: Reading = None,
    url: Url = None,
) -> None:
    """Upload a labelled table, and score models on it side by side."""
    with connected(url) as client:
        scores = client.evaluate(models, file, reading=grouped(pairs_of(reading)))
    print_table(scores.columns, scores.rows())


def _predict_here(
    model: Path, file: Path, to: BinaryIO, file_format: FileFormat, options: Pairs, reading: Pairs
) -> None:
    from fastapi.exceptions import RequestValidationError

    from stumpwork.errors import StumpworkError
    from stumpwork.reading.options import ReadOptions
    from stumpwork.server.http.options import parse_options
    from stumpwork.server.predictions.offline import predict_offline
    from stumpwork.server.predictions.schemas import Options

    try:
        asked = parse_options(Options, options)
        read = parse_options(ReadOptions, reading)
        for warning in predict_offline(model, file, to, file_format, asked, read):
            remark(f"Warning: {warning.message}")
    except RequestValidationError as error:
        fail("\n".join(f"{each['loc'][1]}: {each['msg']}" for each in error.errors()))
    except StumpworkError as error:
        fail(error.message)
