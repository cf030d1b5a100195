import io
import json
import os
import pty
import re
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import polars as pl
import pytest
from typer.testing import CliRunner

from stumpwork.cli import cli
from tests.server import STUMPWORK, environment

TRAIN = ["--target", "y", "--method", "adaboost", "--set", "n_estimators=8", "--set", "max_depth=2"]


@pytest.fixture
def run(client):
    def run(*arguments, status=0):
        result = CliRunner().invoke(
            cli, [*map(str, arguments)], env={"STUMPWORK_URL": client.url}, catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ("import stumpwork; print(stumpwork.__all__)", "Client"),
        ("from stumpwork.cli import cli; cli(['--help'], standalone_mode=False)", "serve"),
        (
            "from stumpwork.cli import cli; cli(['train', '--help'], standalone_mode=False)",
            "--target",
        ),
    ],
    ids=["import", "help", "a command's help"],
)
def test_importing_and_help_load_no_heavy_library(code, shown):
    script = f"{code}; import sys; print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert shown in output
    heavy = {"numpy", "numba", "sklearn", "polars", "httpx", "pydantic", "fastapi", "sqlalchemy"}
    if "train" in code:
        heavy.remove("pydantic")  # Typer itself converts values with it
    assert {*heavy, "stumpwork.engine", "stumpwork.server"}.isdisjoint(output.split())


def test_the_client_loads_no_engine_and_no_server():
    script = "from stumpwork import *; Client, Model, to_pandas; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "stumpwork.client._client" in loaded
    assert {"stumpwork.engine", "stumpwork.server", "sklearn", "pandas"}.isdisjoint(loaded)


def test_train_reports_progress_and_prints_the_scores(run, table, model):
    result = run("train", table, *TRAIN)
    assert re.search(r"succeeded +100%", result.stderr)
    scores = {line.split()[0]: line.split()[1] for line in result.stdout.splitlines()}
    assert scores["metric"] == "validation"
    assert float(scores["auc"]) == pytest.approx(model.metrics.validation["auc"], abs=1e-4)


def test_train_passes_on_its_options(run, tmp_path):
    (path := tmp_path / "table.csv").write_text("a,b,c,y\n" + "1,1,1,no\n2,2,2,yes\n" * 20)
    options = ["--ignore", "c", "--read", "types=a:category", "--read", "types=b:category"]
    job_id = run(
        "train", path, *TRAIN, *options, "--name", "\x1b[2J[b]", "--no-wait"
    ).stdout.strip()
    model = json.loads(run("jobs", "watch", job_id, "--json").stdout)
    assert model["features"] == ["a", "b"]
    for listing in (run("jobs", "list", "--limit", 1), run("models", "list", "--limit", 1)):
        _, line = listing.stdout.splitlines()
        assert model["id"] in line and line.endswith(r"\x1b[2J[b]")
    assert "counts as missing" in run("predict", model["id"], table_with(path, "9,1")).stderr


def table_with(path, row):
    (new := path.with_name("new.csv")).write_text(f"a,b\n{row}\n")
    return new


def test_a_terminal_gets_a_live_bar_and_an_interrupt_leaves_the_job(run, client, endless):
    ours, theirs = pty.openpty()
    variables = environment(url=client.url) | {"TERM": "xterm"}
    command = [STUMPWORK, "jobs", "watch", endless.id]
    with subprocess.Popen(command, stderr=theirs, env=variables) as watching:
        os.close(theirs)
        seen = b""
        while seen.count(b"\x1b[2Kfitting") < 2:  # a line that was erased and drawn again
            seen += os.read(ours, 4096)
        watching.send_signal(signal.SIGINT)
        with suppress(OSError):  # how Linux ends a terminal
            while more := os.read(ours, 4096):
                seen += more
    os.close(ours)
    assert watching.returncode == 130 and b"The job goes on" in seen
    assert endless.id in run("jobs", "list", "--status", "running").stdout
    assert "cancelled" in run("jobs", "cancel", endless.id).stdout
    assert "was cancelled" in run("jobs", "watch", endless.id, status=1).stderr


def test_predict_gives_each_format_from_a_service_and_from_a_file(
    run, table, model, expected, tmp_path
):
    run("models", "download", model.id, file := tmp_path / "model.stumpwork")
    copy = run("models", "upload", file).stdout.strip()
    run("aliases", "set", "from-shell", copy)
    options = ["--keep", "y", "--keep", "colour", "--explain", "--set", "threshold=0.5"]
    answers = [run("predict", source, table, *options).stdout for source in ("from-shell", file)]
    assert answers[0] == answers[1]
    frame = pl.read_csv(io.StringIO(answers[0]))
    assert frame["prediction"].to_list() == expected["predictions"]
    assert {"y", "colour", "contribution_size"} < {*frame.columns}
    for source in (model.id, file):
        run("predict", source, table, "-o", output := tmp_path / "out.parquet")
        assert pl.read_parquet(output)["prediction"].to_list() == expected["predictions"]
        assert (
            json.loads(run("predict", source, table, "--format", "json").stdout)["probabilities"]
            == expected["probabilities"]
        )
        for mistake, cause in (("--set=threshold=2", "threshold"), ("--keep=id", "'id'")):
            assert cause in run("predict", source, table, "-o", output, mistake, status=1).stderr
        assert len(pl.read_parquet(output)) == 300


def test_a_table_can_come_through_a_pipe(run, table, model, tmp_path):
    run("models", "download", model.id, file := tmp_path / "model.stumpwork")
    os.mkfifo(pipe := tmp_path / "pipe")
    for source in (model.id, file):
        threading.Thread(target=pipe.write_bytes, args=[table.read_bytes()], daemon=True).start()
        assert run("predict", source, pipe).stdout == run("predict", source, table).stdout


def test_models_are_compared_promoted_and_rolled_back(run, client, table, model):
    other = client.train(table, target="y", method="tree")
    header, *lines = map(str.split, run("evaluate", table, model.id, other.id).stdout.splitlines())
    assert [line[0] for line in lines] == [model.id, other.id]
    assert float(lines[0][header.index("auc")]) == pytest.approx(
        model.metrics.train["auc"], abs=1e-4
    )
    for each in (model, other):
        run("aliases", "set", "undone", each.id)
    assert re.search(f"undone +{other.id}", run("aliases", "list").stdout)
    run("aliases", "rollback", "undone")
    assert model.id in run("models", "show", "undone").stdout


def test_mistakes_end_in_words(run, table, model, tmp_path):
    for arguments, cause in [
        (["train", table, "--target", "yy", "--method", "tree"], "Did you mean 'y'?"),
        (["train", table, *TRAIN, "--set", "max_dept=2"], "did you mean max_depth"),
        (["predict", "gone.stumpwork", table], "no model file"),
        (["predict", table, table], "damaged"),
        (["predict", model.id, table, "-o", table], "replace an input"),
        (["predict", model.id, table, "-o", tmp_path / "no/folder.csv"], "Check the path"),
        (["predict", model.id, table, "-o", tmp_path / "sheet.xlsx"], "or give --format"),
        (["predict", model.id, table, "--set", "output=1"], "no option '$output'"),
        (["jobs", "list", "--url", "localhost:port"], "Give an address"),
    ]:
        assert cause in run(*arguments, status=1).stderr
    assert "KEY=VALUE" in run("train", table, *TRAIN, "--set", "seed", status=2).stderr
