"""Schemathesis makes requests from the OpenAPI document, valid and not, with a fixed seed."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests import tables
from tests.server import Server

CHECKS = ["status_code", "content_type", "response_schema"]


def test_no_request_gets_a_500_or_an_answer_outside_the_schema(tmp_path, database_url):
    # Some of the jobs that it makes up would keep a core busy for a minute.
    with Server(tmp_path, database_url=database_url, api_key="key", max_job_seconds=5) as server:
        keys = {"dataset_id": server.upload(tables.mixed())["id"], "target": "y"}
        boosted, bagged = (
            server.train(**keys, method=method, n_estimators=3, max_depth=2)
            for method in ("adaboost", "bagging")
        )
        server.put("/v1/aliases/live", json={"model_id": bagged["id"]})
        scoring = server.finish("/v1/models/live/scorings", {"dataset_id": keys["dataset_id"]})
        # Real ids take it past the 404s. DELETE gets made-up ones, so that these last.
        (tmp_path / "schemathesis.toml").write_text(f"""
            headers = {{ Authorization = "Bearer key" }}
            parameters = {{ "query.wait" = 0 }}
            # Specs have thousands of invalid forms, and none of them reaches the database.
            [[operations]]
            include-name = ["POST /v1/jobs", "POST /v1/analyses/bias-variance"]
            generation.mode = "{"positive" if database_url else "all"}"
            [[operations]]
            include-path-regex = "/members"
            parameters = {{ "path.model_id" = "{bagged["id"]}" }}
            [[operations]]
            include-path-regex = "/predictions"
            parameters = {{ "path.job_id" = "{scoring["id"]}" }}
            [[operations]]
            exclude-method = "DELETE"
            exclude-path-regex = "/members|/predictions"
            [operations.parameters]
            "path.model_id" = "{boosted["id"]}"
            "path.job_id" = "{boosted["job_id"]}"
            "path.alias" = "live"
            "query.column" = "size"
            "path.dataset_id" = "{keys["dataset_id"]}"
            "query.wait" = 0
        """)
        options = {
            "checks": ",".join(["not_a_server_error", *(f"{each}_conformance" for each in CHECKS)]),
            "seed": os.environ.get("TEST_SEED", 1),
            "max-examples": os.environ.get("TEST_FUZZ_CASES", 10),
            # The slow sweep of boundary values runs on Postgres, which refuses more than SQLite.
            "phases": "examples,fuzzing" + ",coverage" * bool(database_url),
            "generation-database": "none",
            "suppress-health-check": "all",
        }
        document = server.read("/openapi.json")
        if database_url:
            # A base learner is a spec again, so the sweep would repeat at each depth and in each
            # method, for over 50,000 requests. The run on SQLite fuzzes it.
            for schema in document["components"]["schemas"].values():
                if "estimator" in schema.get("properties", {}):
                    schema["properties"]["estimator"] = {}
        (tmp_path / "openapi.json").write_text(json.dumps(document))
        command = [Path(sys.executable).with_name("schemathesis"), "run", "openapi.json"]
        command += [f"--url={server.base_url}"]
        command += [f"--{name}={value}" for name, value in options.items()]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-8_000:] + result.stderr

        tried = {(line["method"], line["route"]) for line in server.logged("Request answered.")}
        paths = document["paths"]
        documented = {(method.upper(), path) for path in paths for method in paths[path]}
        assert documented - tried <= {("GET", probe) for probe in ("/health", "/ready", "/metrics")}
    assert server.faults() == []
