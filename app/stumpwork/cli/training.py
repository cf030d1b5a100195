"""Commands that train, and follow jobs."""

from typing import TYPE_CHECKING, Annotated

import typer

from stumpwork.cli.calling import (
    AsJson,
    Limit,
    Reading,
    Table,
    Url,
    connected,
    grouped,
    json_or_text,
    pairs_of,
)
from stumpwork.cli.printing import print_model, print_table, remark

if TYPE_CHECKING:
    from stumpwork import Client

commands = typer.Typer()
jobs = typer.Typer(help="List, watch and cancel jobs.", no_args_is_help=True)
commands.add_typer(jobs, name="jobs")

JobId = Annotated[str, typer.Argument(help="Its id, from `jobs list`.")]


@commands.command()
def train(
    file: Table,
    target: Annotated[str, typer.Option(help="The column to predict.")],
    method: Annotated[str, typer.Option(help="Such as adaboost or random_forest.")] = "auto",
    ignore: Annotated[list[str] | None, typer.Option(help="A column to leave out.")] = None,
    name: Annotated[str | None, typer.Option(help="A name to know it by.")] = None,
    keys: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A key of the spec, such as max_depth=3."),
    ] = None,
    reading: Reading = None,
    wait: Annotated[bool, typer.Option(help="Without waiting, print the job's id.")] = True,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Upload a table, train on it and print the model's scores."""
    flags = {"target": target, "method": method, "ignore": ignore, "name": name}
    spec = {key: value for key, value in flags.items() if value is not None}
    spec |= {key: json_or_text(value) for key, value in pairs_of(keys)}
    if not spec.keys().isdisjoint(("data", "dataset_id", "reading", "self")):
        raise typer.BadParameter(
            "--set is for keys of the spec. The table is FILE, read by --read."
        )
    with connected(url) as client:
        job = client.submit(file, reading=grouped(pairs_of(reading)), **spec)
        if wait:
            remark(f"Job {job.id}")
            _watch(client, job.id, as_json)
        else:
            typer.echo(job.model_dump_json(indent=2, ensure_ascii=True) if as_json else job.id)


@jobs.command("list")
def list_jobs(
    status: Annotated[
        list[str] | None, typer.Option(help="queued, running, succeeded, failed or cancelled.")
    ] = None,
    limit: Limit = 20,
    url: Url = None,
) -> None:
    """Show the latest jobs."""
    with connected(url) as client:
        rows = [
            [
                *(job.id, job.created_at, job.status, f"{job.progress.fraction:.0%}"),
                *(job.spec.get("method") or job.kind, job.model_id, job.name),
            ]
            for job in client.jobs(status, limit)
        ]
    print_table(["job", "created", "status", "done", "method", "model", "name"], rows)


@jobs.command()
def watch(job_id: JobId, as_json: AsJson = False, url: Url = None) -> None:
    """Show a job's progress, and then its result. It fails if the job does."""
    with connected(url) as client:
        _watch(client, job_id, as_json)


@jobs.command()
def cancel(job_id: JobId, url: Url = None) -> None:
    """Stop a queued or running job."""
    with connected(url) as client:
        typer.echo(f"Job {job_id} is {client.cancel(job_id).status}.")


def _watch(client: Client, job_id: str, as_json: bool) -> None:
    try:
        job = client.wait(job_id)
    except KeyboardInterrupt:
        remark(f"The job goes on. Use `stumpwork jobs watch {job_id}`, or `jobs cancel`.")
        raise
    if job.model_id:
        print_model(client.model(job.model_id), as_json)
    else:
        typer.echo(job.model_dump_json(indent=2, ensure_ascii=True))
