"""A job's progress, drawn on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from stumpwork.client._records import Job


@contextmanager
def progress_bar(is_wanted: bool) -> Iterator[Callable[[Job], None]]:
    """Where nothing can be redrawn, as in a log, there is a line for each stage and tenth."""
    console = Console(stderr=True, quiet=not is_wanted)
    has_widgets = console.is_jupyter and find_spec("ipywidgets") is not None
    is_live = is_wanted and (console.is_terminal or has_widgets)
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn()
    with Progress(*columns, TimeElapsedColumn(), console=console, disable=not is_live) as bar:
        task, printed = bar.add_task("", total=1), set()

        def show(job: Job) -> None:
            stage, fraction = job.progress.stage or job.status, job.progress.fraction
            bar.update(task, description=f"{stage:10}", completed=fraction)
            if not is_live and (step := (stage, int(10 * fraction))) not in printed:
                printed.add(step)
                console.print(f"{stage:10} {fraction:4.0%}", highlight=False)

        yield show
