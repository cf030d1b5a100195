"""What a checkout offers beside the package, and the names that it leaves to its users."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

from tests import tables
from tests.server import STUMPWORK, Server, environment
from tests.system.examples import ROOT


@pytest.mark.parametrize(("file", "module"), [("app.py", "app"), ("app/main.py", "app.main")])
def test_a_users_own_app_is_not_imported_by_the_service_and_stays_theirs(tmp_path, file, module):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text("raise SystemExit('their own')")
    variables = {"PYTHONPATH": str(tmp_path)}
    with Server(tmp_path, command=[STUMPWORK, "serve"], variables=variables) as server:
        server.train(dataset_id=server.upload(tables.classes())["id"], target="y", method="tree")
    assert "their own" not in server.log
    command = [sys.executable, "-c", f"import stumpwork, {module}"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).stderr == b"their own\n"


def test_the_alembic_command_migrates_and_finds_nothing_to_add(tmp_path):
    def alembic(*arguments):
        command = [Path(sys.executable).with_name("alembic"), *arguments]
        variables = environment(data_dir=tmp_path / "data")
        return subprocess.check_output(command, cwd=ROOT, env=variables, text=True)

    alembic("upgrade", "head")
    assert "No new upgrade operations" in alembic("check")


def test_what_the_benchmarks_import_from_us_exists():
    """Only those imports are run: the peers that they compare with need not be installed."""
    imports = [
        ast.unparse(node)
        for script in ROOT.glob("benchmarks/*.py")
        for node in ast.walk(ast.parse(script.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("stumpwork")
    ]
    assert imports
    exec("\n".join(imports), {})
