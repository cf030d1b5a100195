"""Time several things in turn, and print Markdown tables."""

import statistics
import time
from collections.abc import Callable
from typing import Any

# What takes this long is run once: otherwise the whole run would take an hour.
SLOW_SECONDS = 1.5


def interleaved(
    work: dict[str, Callable[[], Any]], repeats: int, slow_seconds: float = SLOW_SECONDS
) -> tuple[dict[str, float], dict[str, Any]]:
    """By name: the median seconds, and the last result."""
    seconds: dict[str, list[float]] = {name: [] for name in work}
    results = {}
    for _ in range(repeats):
        for name, run in work.items():
            if not seconds[name] or seconds[name][0] < slow_seconds:
                time.sleep(0.1)  # lets the last run's threads stop spinning
                started = time.perf_counter()
                results[name] = run()
                seconds[name].append(time.perf_counter() - started)
    return {name: statistics.median(each) for name, each in seconds.items()}, results


def heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )
