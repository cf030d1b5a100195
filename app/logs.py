"""Logging, the same in every process."""

import logging


def configure_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    for name in ("app", "uvicorn.error"):
        logging.getLogger(name).setLevel(logging.INFO)
