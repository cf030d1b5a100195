"""The `stumpwork` command. Imports wait until a command runs, so that `--help` is quick."""

import signal
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from app.logs import configure_logging

if TYPE_CHECKING:
    from app.resources import Resources

cli = typer.Typer(
    help="Train, explain and serve ensemble models. Each option is also a STUMPWORK_* variable.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

_SHUTDOWN_SECONDS = 2

DataDir = Annotated[
    Path | None, typer.Option(help="Where data is kept.", show_default="./stumpwork-data")
]
DatabaseUrl = Annotated[
    str | None, typer.Option(help="A postgresql:// URL.", show_default="SQLite in the data folder")
]
Workers = Annotated[
    int | None, typer.Option(help="Processes that train; 0 for none.", show_default="one per core")
]


@cli.command()
def serve(
    host: Annotated[str | None, typer.Option(help="Listen here.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(help="Listen here.", show_default="8000")] = None,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    workers: Workers = None,
) -> None:
    """Migrate the database, then run the API and a worker."""
    import uvicorn

    from app.main import create_app

    resources = _open(
        host=host, port=port, data_dir=data_dir, database_url=database_url, workers=workers
    )
    uvicorn.run(
        create_app(resources),
        host=resources.settings.host,
        port=resources.settings.port,
        log_config=None,
        access_log=False,  # a GET prediction's query is a user's row
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )


@cli.command()
def worker(
    data_dir: DataDir = None, database_url: DatabaseUrl = None, workers: Workers = None
) -> None:
    """Run a worker alone, on the same database and data folder as an API."""
    from app.worker.supervisor import Supervisor

    resources = _open(data_dir=data_dir, database_url=database_url, workers=workers)
    if not resources.settings.workers:
        _fail("A worker needs --workers of 1 or more.")
    supervisor = Supervisor(resources)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: threading.Thread(target=supervisor.stop).start())
    supervisor.run()


@cli.command("compile")
def compile_kernels() -> None:
    """Compile the tree engine now, and not when it is first needed."""
    from app.ml.warm_up import exercise_kernels

    for wide in (False, True):
        exercise_kernels(wide)


def _open(**flags: object) -> "Resources":
    from pydantic import ValidationError
    from sqlalchemy.exc import DBAPIError

    from app.resources import Resources
    from app.settings import Settings

    configure_logging()
    try:
        given = {name: value for name, value in flags.items() if value is not None}
        resources = Resources(Settings(**given))  # type: ignore[arg-type]
        resources.database.migrate()
    except ValidationError as error:
        _fail("\n".join(f"{each['loc'][0]}: {each['msg']}" for each in error.errors()))
    except OSError as error:
        _fail(f"The data folder cannot be used: {error}. Choose another with --data-dir.")
    except DBAPIError as error:
        _fail(f"The database cannot be opened. Check --database-url.\n{error.orig}")
    return resources


def _fail(message: str) -> NoReturn:
    typer.echo(message, err=True)
    raise typer.Exit(1)
