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
    """A command. uv builds the environment once, and keeps it in its cache."""
    require_installs()
    settings = [f"{name}={value}" for name, value in NO_TELEMETRY.items()]
    return [
        *("env", *settings, UV, "run", "--quiet", "--isolated", "--no-project"),
        *("--python", sys.executable, "--with-requirements", SCRIPTS / "requirements.txt"),
        "python",
    ]
