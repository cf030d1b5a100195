"""Results go to standard output, and everything else to standard error."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, NoReturn

import typer

if TYPE_CHECKING:
    from stumpwork import Model

_SCORE_COLUMNS = ("validation", "standard_error", "baseline", "train")


def remark(message: str) -> None:
    typer.echo("\n".join(map(_shown, message.split("\n"))), err=True)


def fail(message: str) -> NoReturn:
    remark(message)
    raise typer.Exit(1)


def fail_on_file(error: OSError) -> NoReturn:
    fail(f"A file or folder cannot be used: {error}. Check the path and who may write there.")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A line for each row, however long, so that other programs can read it too."""
    lines = [[*map(_shown, row)] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        typer.echo("  ".join(map(str.ljust, line, widths, strict=True)).rstrip())


def print_model(model: Model, as_json: bool) -> None:
    if as_json:
        return typer.echo(model.model_dump_json(indent=2, ensure_ascii=True))
    typer.echo(
        f"Model {model.id}: {model.method}, {model.task} of {model.target!r} from "
        f"{len(model.features):,} columns and {model.n_rows:,} rows"
    )
    if model.metrics:
        scores = {name: each for name in _SCORE_COLUMNS if (each := getattr(model.metrics, name))}
        rows = [[key, *(each.get(key) for each in scores.values())] for key in model.metrics.train]
        print_table(["metric", *scores], rows)
    for warning in model.warnings:
        remark(f"Warning: {warning.message}")
    return None


def _shown(value: object) -> str:
    """Control characters are spelt out: a name could otherwise give the terminal orders."""
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%dT%H:%M:%SZ}"
    text = "-" if value is None else str(value)
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
