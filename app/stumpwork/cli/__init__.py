"""The `stumpwork` command. Imports wait until a command runs, so that `--help` is quick."""

import typer

from stumpwork.cli import install, models, predicting, training

cli = typer.Typer(
    help="Train, explain and serve ensemble models. Each setting is also a STUMPWORK_* variable.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for part in (training, predicting, models, install):
    cli.add_typer(part.commands)
