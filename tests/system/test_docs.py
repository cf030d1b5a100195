"""Every example in the README and the docs runs, in order within its page."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.conftest import empty_database
from tests.outside import outside_python
from tests.server import Process, Server, environment, eventually, free_port
from tests.system.examples import BLOCKS, PAGES, commands_under, script_of
from tests.system.programs import listens, s3_server

STRICT = 'set -euo pipefail\ncurl() { command curl --fail-with-body --noproxy "*" "$@"; }\n'
ON_PATH = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
DEFAULT_PORT = re.compile(r'(?<=localhost:)8000|(?<=port=")8000')
OUTSIDE_CLIENT = re.compile(r"^(import|from) (tritonclient|mlserver|mlflow)", re.MULTILINE)
PRIVATE = "--no-dashboard --dashboard-address 127.0.0.1:0"
# `sh` blocks install or start things, so each needs more than a shell and a server.
SH_BLOCKS = {
    ("README.md", "Stumpwork"): "test_shipping runs `make run`, and CI runs `make test`",
    ("contributing.md", "Contributing"): "CI is these commands",
    ("running.md", "Install"): "test_shipping installs from a folder, a wheel and git",
    ("running.md", "Several machines"): "run below",
    ("running.md", "Docker"): "CI has no Docker engine: test_shipping checks the Compose file",
}


@pytest.mark.parametrize(
    "page", sorted({block.page for block in BLOCKS if block.language in ("bash", "python")})
)
def test_the_examples_run(plain_api, tmp_path, page):
    """A page's `bash` blocks run first, and then its `python` blocks, in one folder."""
    if not all(map(shutil.which, ["bash", "curl", "jq"])):
        pytest.skip("bash, curl or jq is not installed")
    bash, python = script_of(page, "bash"), script_of(page, "python")
    interpreter = outside_python() if OUTSIDE_CLIENT.search(python) else [sys.executable]
    with ExitStack() as running:
        server = plain_api
        if "stumpwork keys" in bash:  # a first key locks a server
            server = running.enter_context(Server(tmp_path / "own", workers=0))
        variables = environment(url=server.base_url, data_dir=server.settings["data_dir"])
        for command, script in ((["bash"], STRICT + bash), (interpreter, python)):
            result = subprocess.run(
                [*command, "-c", DEFAULT_PORT.sub(str(server.port), script)],
                cwd=tmp_path,
                env=variables | ON_PATH,
                capture_output=True,
                text=True,
            )
            assert result.returncode == 0, result.stdout + result.stderr
            assert "null" not in result.stdout.splitlines(), result.stdout


def test_the_commands_for_several_machines_train_a_model_together(tmp_path):
    scheduler = free_port()
    with ExitStack() as running:
        database_url = running.enter_context(empty_database("postgres"))
        _, variables = running.enter_context(s3_server(tmp_path / "s3"))
        real = {
            "postgresql://stumpwork:PASSWORD@db/stumpwork": f"'{database_url}'",
            "AWS_ACCESS_KEY_ID=... AWS_SECRET_ACCESS_KEY=...": "",  # among the server's variables
            "0.0.0.0": "127.0.0.1",
            "dask scheduler": f"dask scheduler --host 127.0.0.1 --port {scheduler} {PRIVATE}",
            "scheduler:8786": f"127.0.0.1:{scheduler}",
            "--nworkers 8": f"--nworkers 1 --host 127.0.0.1 {PRIVATE}",
        }
        variables |= ON_PATH
        started = {}
        for words in commands_under("running.md", "Several machines", real.items()):
            if words[0] == "export":
                variables |= dict(word.split("=", 1) for word in words[1:])
                continue
            kind, name = Server if "serve" in words else Process, " ".join(words[:2])
            if name in started:  # the worker that uses Dask takes over from the plain one
                train_a_forest(started["stumpwork serve"])
                started[name].stop()
                eventually(lambda: listens(scheduler))
            folder = tmp_path / str(len(started))
            started[name] = running.enter_context(kind(folder, words, variables=variables))
        train_a_forest(started["stumpwork serve"])
        assert "Receive client connection" in started["dask scheduler"].log


def train_a_forest(server):
    server.train(dataset_id="sample-iris", target="species", method="random_forest", n_estimators=4)


def test_no_block_escapes():
    assert {block.language for block in BLOCKS} <= {"bash", "python", "sh", "nginx", "json", "text"}
    assert {block[:2] for block in BLOCKS if block.language == "sh"} == SH_BLOCKS.keys()
    assert all(json.loads(block.text) for block in BLOCKS if block.language == "json")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
