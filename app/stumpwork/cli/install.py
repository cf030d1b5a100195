"""Commands that work on an install itself: its processes, backups and keys."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stumpwork.cli.printing import fail, fail_on_file
lazy from stumpwork.server.startup import starting_up

if TYPE_CHECKING:
    from stumpwork.server.resources import Resources

commands = typer.Typer()
keys = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)
commands.add_typer(keys, name="keys")

DataDir = Annotated[
    Path | None, typer.Option(help="Where data is kept.", show_default="./stumpwork-data")
]
DatabaseUrl = Annotated[
    str | None, typer.Option(help="A postgresql:// URL.", show_default="SQLite in the data folder")
]
StoreUrl = Annotated[
    str | None,
    typer.Option(help="s3://bucket/prefix for datasets.", show_default="the data folder"),
]
Workers = Annotated[
    int | None, typer.Option(help="Processes that train; 0 for none.", show_default="one per core")
]
DaskScheduler = Annotated[
    str | None, typer.Option(help="Spread members and folds over this Dask cluster.")
]


@commands.command()
def serve(
    host: Annotated[str | None, typer.Option(help="Listen here.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(help="Listen here.", show_default="8000")] = None,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    store_url: StoreUrl = None,
    workers: Workers = None,
    dask_scheduler: DaskScheduler = None,
) -> None:
    """Migrate the database, then run the API and a worker."""
    with _opened(locals()) as resources:
        with starting_up():
            from stumpwork.server import serving

        _check_training(resources)
        serving.serve(resources)


@commands.command()
def worker(
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    store_url: StoreUrl = None,
    workers: Workers = None,
    dask_scheduler: DaskScheduler = None,
) -> None:
    """Run a worker alone, on the same database and datasets as an API."""
    with _opened(locals()) as resources:
        with starting_up():
            from stumpwork.server import serving

        if not resources.settings.workers:
            fail("A worker needs --workers of 1 or more.")
        _check_training(resources)
        serving.work(resources)


@commands.command("compile")
def compile_kernels() -> None:
    """Compile the tree engine now, and not when it is first needed."""
    with starting_up():
        from stumpwork.training.warm_up import exercise_kernels

        exercise_kernels()


@commands.command()
def backup(
    file: Annotated[Path, typer.Argument(help="The zip file to make.")],
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    store_url: StoreUrl = None,
) -> None:
    """Save datasets, jobs, models and keys in one file. The service can keep running."""
    with _opened(locals(), existing=True) as resources:
        from stumpwork.server.storage.backup import back_up

        _clean_up_when_terminated()
        back_up(resources.database, resources.files, file)
        typer.echo(f"Saved {file}, {file.stat().st_size:,} bytes.")


@commands.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A backup.", exists=True, dir_okay=False)],
    replace: Annotated[
        bool, typer.Option("--replace", help="Delete the datasets, jobs and models that are here.")
    ] = False,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    store_url: StoreUrl = None,
) -> None:
    """Load a backup, into SQLite or Postgres. The service can keep running."""
    with _opened(locals()) as resources:
        from stumpwork.server.storage import backup

        backup.restore(resources.database, resources.files, file, replace)
        typer.echo(f"Restored {file}.")


@keys.command("create")
def create_key(
    name: Annotated[str | None, typer.Argument(help="Who or what it is for.")] = None,
    scope: Annotated[
        list[str] | None,
        typer.Option(help="predict, read or write. Repeat it for several.", show_default="all"),
    ] = None,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Print a new key. From the first one on, every call needs a key."""
    with _opened(locals()) as resources:
        from stumpwork.server.storage.keys import SCOPES, create_key

        with resources.database.transaction() as session:
            row, secret = create_key(session, name, ",".join(scope or SCOPES).split(","))
        where = resources.settings.database.database
        typer.echo(
            f"Made key {row.id} ({', '.join(row.scopes)}) in {where}. Copy it now:", err=True
        )
        typer.echo(secret)


@keys.command("list")
def list_keys(data_dir: DataDir = None, database_url: DatabaseUrl = None) -> None:
    """Show each key's id, date, state, scopes and name."""
    with _opened(locals(), existing=True) as resources, resources.database.transaction() as session:
        from stumpwork.server.storage.keys import list_keys

        for row in list_keys(session):
            state, scopes = "revoked" if row.revoked_at else "active", ",".join(row.scopes)
            typer.echo(
                f"{row.id}  {row.created_at:%Y-%m-%d}  {state:7}  {scopes:18}  {row.name or ''}"
            )


@keys.command("revoke")
def revoke_key(
    key_id: Annotated[str, typer.Argument(help="Its id, from `keys list`.")],
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Stop a key from working, in every API process within a second."""
    with _opened(locals(), existing=True) as resources:
        from stumpwork.server.storage.keys import revoke_key

        with resources.database.transaction() as session:
            revoke_key(session, key_id)
        typer.echo(f"Revoked {key_id}.")


@contextmanager
def _opened(flags: dict[str, object], existing: bool = False) -> Iterator[Resources]:
    """The install that the flags and the environment name. Errors end the command in words."""
    with starting_up():
        from pydantic import ValidationError
        from sqlalchemy.exc import DBAPIError

        from stumpwork.errors import StumpworkError
        from stumpwork.server.logs import configure_logging
        from stumpwork.server.resources import Resources
        from stumpwork.server.settings import Settings
        from stumpwork.server.storage.failures import FULL_DISK, is_disk_full, outage_cause
        from stumpwork.server.storage.migrate import migrate

    given = {name: flags[name] for name in Settings.model_fields if flags.get(name) is not None}
    try:
        settings = Settings(**given)  # type: ignore[arg-type]
        configure_logging(settings.log_format)
        if (
            existing
            and not settings.database_url
            and not Path(settings.database.database or "").exists()
        ):
            fail(f"There is no Stumpwork data in {settings.data_dir}. Check --data-dir.")
        resources = Resources(settings)
        migrate(resources.database)
        resources.files.check()
        yield resources
    except ValidationError as error:
        fail("\n".join(f"{each['loc'][0]}: {each['msg']}" for each in error.errors()))
    except StumpworkError as error:
        fail(error.message)
    except (OSError, DBAPIError) as error:
        if is_disk_full(error):
            fail(FULL_DISK)
        if isinstance(error, OSError):
            fail_on_file(error)
        fail(f"The database cannot be opened. Check --database-url.\n{outage_cause(error)}")


def _clean_up_when_terminated() -> None:
    """By default, SIGTERM ends Python without running its `finally` blocks."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def _check_training(resources: Resources) -> None:
    settings = resources.settings
    if settings.workers and settings.dask_scheduler and not find_spec("distributed"):
        fail("--dask-scheduler needs Dask. Install Stumpwork with its `dask` extra.")
