"""Run Python in an environment that holds other servers' clients, whose pins clash with ours."""

import os
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parent / "protocols/outside"
NO_TELEMETRY = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}
UV = Path(sys.executable).with_name("uv")


def require_installs():
    if not os.environ.get("TEST_INSTALLS"):
        pytest.skip("TEST_INSTALLS is not set; this test downloads packages")


def outside_python():
    """Return the command. uv builds the environment once, and keeps it in its cache.

    It has Python 3.14, since greenlet, ml-dtypes and orjson have no wheels for 3.15 at these pins.
    """
    require_installs()
    settings = [f"{name}={value}" for name, value in NO_TELEMETRY.items()]
    return [
        *("env", *settings, UV, "run", "--quiet", "--isolated", "--no-project"),
        *("--python", "3.14", "--no-build", "--with-requirements", SCRIPTS / "requirements.txt"),
        "python",
    ]
