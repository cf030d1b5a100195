"""Uploading, profiling and storing a CSV, beside polars' bare read of the same file."""

import argparse
import statistics
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import httpx
import numpy as np
import polars as pl
from service import Service, machine, running_service
from timing import heading, row


def tables(n_rows: int) -> dict[str, pl.DataFrame]:
    random = np.random.default_rng(0)
    features = random.normal(size=(n_rows, 30))
    label = random.integers(2, size=n_rows)
    words = pl.Series([f"kind {number}" for number in range(40)])
    mixed = {f"x{at}": features[:, at].round(4) for at in range(15)}
    mixed |= {f"n{at}": random.integers(10**at + 5, size=n_rows) for at in range(8)}
    mixed |= {f"c{at}": words.gather(random.integers(40, size=n_rows)) for at in range(6)}
    mixed["day"] = np.datetime64("2020-01-01") + random.integers(2_000, size=n_rows)
    return {
        "Numbers in full": pl.DataFrame(features).with_columns(label=label),
        "Numbers to four places": pl.DataFrame(features.round(4)).with_columns(label=label),
        "Numbers, words and dates": pl.DataFrame(mixed).with_columns(label=label),
    }


def upload(service: Service, path: Path) -> tuple[float, int, float]:
    """Seconds, the server's largest memory, and the slowest answer to another request meanwhile."""
    done, memory, waits = threading.Event(), [0], [0.0]

    def watch() -> None:
        with httpx.Client(base_url=service.client.base_url) as client:
            while not done.wait(0.05):
                memory.append(service.process.memory_info().rss)
                waits.append(client.get("/health").elapsed.total_seconds())

    watcher = threading.Thread(target=watch)
    watcher.start()
    url = service.client.base_url.join("/v1/datasets")
    started = time.perf_counter()
    subprocess.run(
        ["curl", "-sSf", "-F", f"file=@{path}", str(url)], check=True, stdout=subprocess.DEVNULL
    )
    seconds = time.perf_counter() - started
    done.set()
    watcher.join()
    return seconds, max(memory), max(waits)


def compare_encodings(frame: pl.DataFrame, repeats: int) -> None:
    heading("The last table, with accents", "Encoding", "Seconds", "Over UTF-8's")
    with tempfile.TemporaryDirectory() as folder, running_service() as service:
        paths = {name: Path(folder, name) for name in ("utf-8", "cp1252", "utf-16")}
        for name, path in paths.items():
            path.write_text(frame.write_csv(), name)
        runs = [[upload(service, path)[0] for path in paths.values()] for _ in range(repeats)]
    seconds = np.median(runs, axis=0).tolist()
    for name, taken in zip(paths, seconds, strict=True):
        row(name, taken, taken / seconds[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    print(f"{options.rows:,} x 31; {machine()}\n")
    print(
        "| Table | File | Ours | polars | Ratio | Memory over file size | Slowest other request |"
    )
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for name, frame in tables(options.rows).items():
        with tempfile.TemporaryDirectory() as folder, running_service() as service:
            path = Path(folder) / "table.csv"
            frame.write_csv(path)
            idle, size, ours, theirs = (
                service.process.memory_info().rss,
                path.stat().st_size,
                [],
                [],
            )
            for _ in range(options.repeats):
                ours.append(upload(service, path))
                started = time.perf_counter()
                pl.read_csv(path)
                theirs.append(time.perf_counter() - started)
        seconds, memory, waits = zip(*ours, strict=True)
        our_time, their_time = statistics.median(seconds), statistics.median(theirs)
        print(
            f"| {name} | {size / 1e6:.0f} MB | {our_time:.2f} s | {their_time:.2f} s "
            f"| {our_time / their_time:.1f} | {(max(memory) - idle) / size:.1f} "
            f"| {max(waits) * 1e3:.0f} ms |",
            flush=True,
        )
    compare_encodings(frame.with_columns(pl.col("c0") + " é"), options.repeats)


if __name__ == "__main__":
    main()
