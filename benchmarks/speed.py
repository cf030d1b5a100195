"""Stumpwork and its peers in one run on the same cores, interleaved. Times are medians."""

import argparse
from pathlib import Path

from losses import compare_losses
from predicting import compare_batches, compare_servers
from service import machine, running_service
from tables import MAIN_SHAPE, SHAPES, public
from training import WORK, compare_shapes, compare_small_job

PARTS = ["main", "batches", "serving", "small", "shapes", "losses"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--data", type=Path, help="A folder of public tables and their manifest.")
    parser.add_argument("--shapes", nargs="+", default=[""], help="Only names that hold these.")
    parser.add_argument("--work", nargs="+", default=[""], help="Likewise.")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    shapes = SHAPES | dict(public(options.data, fewest_rows=10_000) if options.data else [])
    shapes = {
        name: make for name, make in shapes.items() if any(each in name for each in options.shapes)
    }
    work = [name for name in WORK if any(each in name for each in options.work)]
    main_shape, repeats = SHAPES[MAIN_SHAPE], options.repeats
    with running_service() as service:
        print(f"{machine()}. The API answered {service.seconds_to_answer:.1f} s after its start.")
        parts = {
            "main": lambda: compare_shapes(
                service, {MAIN_SHAPE: main_shape}, work, max(repeats, 5), True
            ),
            "batches": lambda: compare_batches(service, main_shape(), repeats),
            "serving": lambda: compare_servers(service, main_shape(), repeats),
            "small": lambda: compare_small_job(service, repeats),
            "shapes": lambda: compare_shapes(service, shapes, work, repeats, False),
            "losses": lambda: options.data and compare_losses(service, dict(public(options.data))),
        }
        for part in options.parts:
            parts[part]()


if __name__ == "__main__":
    main()
