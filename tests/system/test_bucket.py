"""A bucket on the plainest of S3 servers: HTTP, and no bulk delete."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest

from stumpwork.server.storage.bucket import Bucket

ENDPOINTS = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"]  # the first wins


class PlainStore(BaseHTTPRequestHandler):
    """What it does not define, such as the POST of a bulk delete, gets a 501."""

    def do_PUT(self):
        self.server.objects[self.path] = self.rfile.read(int(self.headers["content-length"]))
        self._answer(200)

    def do_GET(self):
        if (content := self.server.objects.get(self.path)) is None:
            return self._answer(404)
        if not (asked := re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers["range"] or "")):
            return self._answer(200, content)
        whole = range(len(content))
        first, last = asked.groups()
        part = whole[int(first) : int(last or len(whole)) + 1] if first else whole[-int(last) :]
        extent = {"Content-Range": f"bytes {part[0]}-{part[-1]}/{len(whole)}"}
        return self._answer(206, content[part.start : part.stop], extent)

    def do_HEAD(self):
        self.do_GET()

    def do_DELETE(self):
        self._answer(204 if self.server.objects.pop(self.path, None) else 404)

    def _answer(self, status, content=b"", headers=()):
        self.send_response(status)
        usual = {"Content-Length": len(content), "ETag": '"1"'}
        for name, value in (usual | dict(headers)).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)


@pytest.fixture
def store():
    with ThreadingHTTPServer(("127.0.0.1", 0), PlainStore) as server:
        server.objects = {}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("rank", range(len(ENDPOINTS)), ids=ENDPOINTS)
def test_a_table_is_stored_read_and_deleted(store, tmp_path, monkeypatch, rank):
    address = f"http://127.0.0.1:{store.server_port}"
    variables = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "secret"}
    variables |= {"AWS_REGION": "us-east-1", ENDPOINTS[rank]: address}
    variables |= dict.fromkeys(ENDPOINTS[rank + 1 :], f"{address}/outranked")
    for name in ENDPOINTS:
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)

    bucket, table = Bucket("s3://tables/ours", tmp_path), pl.DataFrame({"x": [1, 2]})
    with bucket.writing("datasets/a.parquet") as file:
        table.write_parquet(file)
    assert [*store.objects] == ["/tables/ours/datasets/a.parquet"]
    assert bucket.read_parquet("datasets/a.parquet", lambda scan: scan).equals(table)
    bucket.delete("datasets/a.parquet")
    assert store.objects == {}
    bucket.delete("datasets/a.parquet")  # as another process's janitor may
