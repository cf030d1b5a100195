"""Commands for models, their files and their aliases."""

from pathlib import Path
from typing import Annotated

import typer

from stumpwork.cli.calling import AsJson, Limit, ModelName, Url, connected
from stumpwork.cli.printing import print_model, print_table

commands = typer.Typer()
models = typer.Typer(help="List, show, download and upload models.", no_args_is_help=True)
aliases = typer.Typer(help="Promote models, and roll them back.", no_args_is_help=True)
commands.add_typer(models, name="models")
commands.add_typer(aliases, name="aliases")

AliasName = Annotated[str, typer.Argument(help="The alias, such as churn.")]


@models.command("list")
def list_models(limit: Limit = 20, url: Url = None) -> None:
    """Show the latest models."""
    with connected(url) as client:
        found = client.models(limit)
    rows = [[each.id, each.created_at, each.method, each.target, each.name] for each in found]
    print_table(["model", "created", "method", "target", "name"], rows)


@models.command()
def show(model: ModelName, as_json: AsJson = False, url: Url = None) -> None:
    """Print a model's scores and warnings."""
    with connected(url) as client:
        print_model(client.model(model), as_json)


@models.command()
def download(
    model: ModelName,
    file: Annotated[Path, typer.Argument(help="Such as churn.stumpwork.", dir_okay=False)],
    url: Url = None,
) -> None:
    """Save a model as one file, which predicts with no service."""
    with connected(url) as client:
        client.download_model(model, file)


@models.command()
def upload(
    file: Annotated[Path, typer.Argument(help="A model file.", exists=True, dir_okay=False)],
    name: Annotated[str | None, typer.Option(help="A name to know it by.")] = None,
    url: Url = None,
) -> None:
    """Add a model from its file, and print its id."""
    with connected(url) as client:
        typer.echo(client.upload_model(file, name).id)


@aliases.command("list")
def list_aliases(url: Url = None) -> None:
    """Show every alias and its model."""
    with connected(url) as client:
        rows = [[each.name, each.model_id, each.updated_at] for each in client.aliases()]
    print_table(["alias", "model", "moved"], rows)


@aliases.command("set")
def set_alias(
    alias: AliasName,
    model: ModelName,
    force: Annotated[bool, typer.Option("--force", help="Even if it breaks callers.")] = False,
    url: Url = None,
) -> None:
    """Make an alias, or move it to another model."""
    with connected(url) as client:
        typer.echo(f"{alias} is now {client.set_alias(alias, model, force).model_id}.")


@aliases.command()
def rollback(alias: AliasName, url: Url = None) -> None:
    """Undo an alias's last move."""
    with connected(url) as client:
        typer.echo(f"{alias} is now {client.rollback(alias).model_id}.")
