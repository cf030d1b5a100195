import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.server import Server, environment

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_outside_the_checkout_migrates_trains_and_predicts(tmp_path, source):
    if not os.environ.get("TEST_INSTALLS"):
        pytest.skip("TEST_INSTALLS is not set; this test downloads packages")
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, ROOT], check=True)
        requirement = next(tmp_path.glob("*.whl"))
    programs = tmp_path / "venv/bin"
    subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
    install = [
        programs / "pip",
        "install",
        "--no-compile",
        "-qc",
        ROOT / "constraints.txt",
        requirement,
    ]
    subprocess.run(install, check=True)
    # Users' own projects often have folders of these names.
    for name in ("app", "alembic"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("raise ImportError('not ours')")

    with Server(
        tmp_path, command=[programs / "stumpwork", "serve"], workers=int(source == "wheel")
    ) as server:
        dataset_id = server.upload("x,y\n1,no\n2,yes\n")["id"]
        if source == "wheel":  # the engine takes a minute to compile, so once will do
            model = server.train(dataset_id=dataset_id, target="y", method="tree")
            assert server.predict(model, [{"x": 5}])["predictions"] == ["yes"]
        assert server.get("/docs").is_success
    shutil.rmtree(programs.parent)


def test_compose_needs_a_key_and_opens_one_loopback_port_even_with_dask():
    if not shutil.which("docker-compose"):
        pytest.skip("docker-compose is not installed")
    command = ["docker-compose", "--profile", "dask", "config"]
    keyless, keyed = (
        subprocess.run(command, cwd=ROOT, env=environment(api_key=key), capture_output=True)
        for key in (None, "a-key")
    )
    assert keyless.returncode and b"STUMPWORK_API_KEY" in keyless.stderr
    services = yaml.safe_load(keyed.stdout)["services"]
    assert {"dask-scheduler", "dask-worker"} < services.keys()
    assert [name for name, service in services.items() if service.get("ports")] == ["api"]
    assert "127.0.0.1" in str(services["api"]["ports"])
