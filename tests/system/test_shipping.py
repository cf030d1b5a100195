import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
import yaml

from tests.outside import UV, require_installs
from tests.server import Server, environment
from tests.system.examples import ROOT, commands_under

ALONE = {"PYTHONPATH": "", "NUMBA_CACHE_DIR": ""}
LEFT_TO_COMPILE = "tree_shap.*.nb?"
LIBRARIES = Path(sysconfig.get_path("purelib"))


def environment_with(folder, *requirements):
    """uv installs in seconds what pip would in a minute. Gives the folder of its programs."""
    require_installs()
    subprocess.run([UV, "venv", "-q", "--python", sys.executable, folder], check=True)
    install = [UV, "pip", "install", "-q", "--python", folder, "-c", ROOT / "constraints.txt"]
    subprocess.run([*install, *requirements], check=True)
    copy_compiled(LIBRARIES, libraries_in(folder))
    return folder / "bin"


def libraries_in(folder):
    return folder / LIBRARIES.relative_to(sys.prefix)


def copy_compiled(source, target, but="none"):
    """Compiling again would take a minute. Python and numba check each against its source."""
    for cache in source.rglob("__pycache__"):
        if (copy := target / cache.relative_to(source)).parent.is_dir():
            shutil.copytree(cache, copy, ignore=shutil.ignore_patterns(but), dirs_exist_ok=True)


def shadow_our_folders(folder):
    """Users' own projects often have folders of these names."""
    for name in ("app", "alembic"):
        (folder / name).mkdir()
        (folder / name / "__init__.py").write_text("raise ImportError('not ours')")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source distribution, so that has everything too."""
    require_installs()
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([UV, "build", "-q", "-p", sys.executable, "-o", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def test_the_wheel_claims_one_import_name_and_holds_the_migrations(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert {name.partition("/")[0] for name in names} == {"stumpwork"}
    shipped = "stumpwork/server/storage/migrations/"
    assert {name.removeprefix(shipped) for name in names if name.startswith(shipped)} == {
        path.relative_to(ROOT / "alembic").as_posix()
        for path in ROOT.glob("alembic/**/*")
        if path.suffix in (".py", ".mako")
    }


def test_a_wheel_migrates_compiles_trains_and_serves_its_own_client(tmp_path, wheel):
    programs = environment_with(tmp_path / "venv", wheel)
    installed = libraries_in(tmp_path / "venv") / "stumpwork"
    copy_compiled(ROOT / "app/stumpwork", installed, but=LEFT_TO_COMPILE)
    shadow_our_folders(tmp_path)
    (tmp_path / "table.csv").write_text("x,y\n1,no\n2,yes\n")
    script = """
import importlib.resources, importlib.util, sys, stumpwork
assert importlib.util.find_spec("pandas") is None
assert (importlib.resources.files("stumpwork") / "py.typed").is_file()
client = stumpwork.Client(sys.argv[1])
model = client.train("table.csv", target="y", method="tree")
print(client.predict(model, [{"x": 5}])["prediction"][0])
"""
    with Server(tmp_path, command=[programs / "stumpwork", "serve"], variables=ALONE) as server:
        command = [programs / "python", "-c", script, str(server.base_url)]
        assert subprocess.check_output(command, cwd=tmp_path, env=environment() | ALONE) == b"yes\n"
        assert server.get("/docs").is_success
    assert list(installed.rglob(LEFT_TO_COMPILE))
    shutil.rmtree(programs.parent)


def test_an_install_from_git_migrates_and_serves(tmp_path):
    programs = environment_with(tmp_path / "venv", f"git+{ROOT.as_uri()}")
    shadow_our_folders(tmp_path)
    command = [programs / "stumpwork", "serve"]
    with Server(tmp_path, command=command, workers=0, variables=ALONE) as server:
        assert server.upload("x,y\n1,no\n2,yes\n")["n_rows"] == 2
        assert server.get("/docs").is_success
    shutil.rmtree(programs.parent)


def test_the_readmes_first_command_serves_from_a_new_clone(tmp_path):
    require_installs()
    subprocess.run(["git", "clone", "-q", ROOT, clone := tmp_path / "clone"], check=True)
    environment_with(clone / ".venv", "pip", "-r", clone / "pyproject.toml")
    command = commands_under("README.md", "Stumpwork")[0]
    variables = ALONE | {"ARGS": "", "MAKEFLAGS": ""}  # `make test` would hand down its own
    with Server(clone, command=command, workers=0, variables=variables) as server:
        assert server.post("/v1/samples/iris").status_code == 201
    shutil.rmtree(clone)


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
    assert "--memory-limit 0" in " ".join(re.findall(r"[\w-]+", str(services["dask-worker"])))
