"""Real servers and disks that a test may stop, kill or fill."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from tests.server import Process, eventually, free_port


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def small_disk(folder, megabytes):
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]
    if sys.platform != "linux" or os.geteuid() or subprocess.run(mount).returncode:
        pytest.skip("mounting a small disk needs root on Linux")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


class Postgres:
    """A cluster of the test's own."""

    def __init__(self):
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        if not os.environ.get("TEST_POSTGRES_URL") or not found:
            pytest.skip("this needs TEST_POSTGRES_URL and Debian's Postgres programs")
        self._programs, self._user = found[-1].parent, "postgres" if os.geteuid() == 0 else None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp())
        self.give(self.folder)
        self.url = f"postgresql://postgres@/postgres?host={self.folder}"
        self._run("initdb", "-D", "data", "-A", "trust", "-U", "postgres", "-E", "UTF8", "-N")
        self.start()
        return self

    def __exit__(self, *_):
        if (self.folder / "data/postmaster.pid").exists():
            self.crash()
        shutil.rmtree(self.folder)

    def give(self, folder):
        shutil.chown(folder, self._user or os.geteuid())

    def start(self):
        options = f"-c listen_addresses='' -k {self.folder}"
        self._run("pg_ctl", "start", "-D", "data", "-w", "-l", "log", "-o", options)

    def crash(self):
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def sql(self, statement):
        self._run("psql", self.url, "-c", statement)

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments]
        subprocess.run(command, user=self._user, cwd=self.folder, check=True, capture_output=True)


@contextmanager
def s3_server(folder):
    """SeaweedFS with the bucket `tables`. Yields its process and its clients' variables."""
    if not (weed := shutil.which("weed")):
        pytest.skip("SeaweedFS is not installed")
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    flags = ports | {"dir": ".", "ip": "127.0.0.1", "master.peers": "none", "s3.port.iceberg": 0}
    flags |= {"master.telemetry": "false", "master.volumeSizeLimitMB": 64, "volume.max": 50}
    variables = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "bucket-secret"}
    variables["AWS_REGION"] = "us-east-1"
    command = [weed, "server", "-s3", *(f"-{name}={value}" for name, value in flags.items())]
    with Process(folder, command, variables) as server:
        try:
            eventually(lambda: listens(ports["s3.port"]))
            httpx.post(f"http://127.0.0.1:{ports['filer.port']}/buckets/tables/").raise_for_status()
            yield (
                server.process,
                variables | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}"},
            )
        finally:
            server.process.kill()


@contextmanager
def nginx(folder, locations):
    """Yields its two ports, and the certificate that it has for localhost."""
    if not (shutil.which("nginx") and shutil.which("openssl")):
        pytest.skip("nginx or openssl is not installed")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out "
    request += "certificate.pem -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run(["openssl", *request.split()], cwd=folder, check=True, capture_output=True)
    http, https = free_port(), free_port()
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid pid; error_log stderr; events {{}}
        http {{
            access_log off; {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            server {{
                listen 127.0.0.1:{http}; listen 127.0.0.1:{https} ssl;
                ssl_certificate certificate.pem; ssl_certificate_key key.pem;
                {locations}
            }}
        }}
    """)
    with Process(folder, ["nginx", "-p", folder, "-c", "nginx.conf"]):
        eventually(lambda: listens(https))
        yield SimpleNamespace(http=http, https=https, certificate=folder / "certificate.pem")


@contextmanager
def dask_cluster(folder, n_workers):
    """Yields the scheduler's address and the workers' processes."""
    dask, port = Path(sys.executable).with_name("dask"), free_port()
    address, local = f"tcp://127.0.0.1:{port}", ["--host", "127.0.0.1", "--no-dashboard"]
    local += ["--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as running:
        running.enter_context(Process(folder, [dask, "scheduler", "--port", str(port), *local]))
        command = [dask, "worker", address, "--nthreads", "1", "--no-nanny", *local]
        command += [
            "--preload",
            "from stumpwork.training.warm_up import load_kernels; load_kernels()",
        ]
        workers = [
            running.enter_context(Process(folder / str(number), command))
            for number in range(n_workers)
        ]
        eventually(lambda: all("Registered to" in worker.log for worker in workers))
        yield address, [worker.process for worker in workers]
