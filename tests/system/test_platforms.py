"""What differs between systems. macOS's calls are stood in for, by what its headers say."""

import ctypes
import fcntl
import mmap
import sqlite3
import sys
from types import SimpleNamespace

import psutil
import pytest
from typer.testing import CliRunner

from stumpwork.cli import cli
from stumpwork.server.settings import Settings
from stumpwork.server.storage import files
from stumpwork.server.storage.database import Database
from stumpwork.server.worker import memory


def test_an_old_sqlite_stops_the_command_with_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    monkeypatch.setattr("stumpwork.server.logs.configure_logging", lambda _: None)
    result = CliRunner().invoke(cli, ["keys", "create", "--data-dir", str(tmp_path)])
    assert result.exit_code == 1
    assert "SQLite 3.34.1" in result.stderr and "3.35" in result.stderr
    assert list(tmp_path.iterdir()) == []
    assert not Database(Settings(database_url="postgresql:///any").database).is_sqlite


def test_a_mapped_file_does_not_count_as_memory(tmp_path):
    size, process = 64 * 2**20, psutil.Process()
    (path := tmp_path / "table").write_bytes(bytes(size))
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) as mapped:
        before = memory.private_bytes(process)
        assert mapped.find(b"x") == -1
        assert memory.private_bytes(process) - before < size / 4
        mapped[::4096] = b"x" * (size // 4096)
        assert memory.private_bytes(process) - before > size * 3 / 4


def test_on_macos_memory_is_the_physical_footprint(monkeypatch):
    def proc_pid_rusage(pid, version, info):
        assert (version, ctypes.sizeof(info._obj)) == (0, 96)
        ctypes.memmove(info, (ctypes.c_uint64 * 12)(*range(12)), 96)
        return 0 if pid == 7 else -1

    library = SimpleNamespace(proc_pid_rusage=proc_pid_rusage)
    monkeypatch.setattr(memory, "_libproc", lambda: library)
    monkeypatch.setattr(sys, "platform", "darwin")
    assert memory.private_bytes(SimpleNamespace(pid=7)) == 72 / 8  # the field's offset
    with pytest.raises(psutil.NoSuchProcess):
        memory.private_bytes(SimpleNamespace(pid=8))


def test_on_macos_a_file_and_its_folder_are_flushed_from_the_drives_cache(tmp_path, monkeypatch):
    path, calls = tmp_path / "file", []
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command: calls.append((command, path.exists())))
    (tmp_path / "file.partial").write_text("left by a killed process")
    with files.new_file(path) as file:
        file.write(b"rows")
    assert calls == [(51, False), (51, True)]
    assert [(each, each.read_bytes()) for each in tmp_path.iterdir()] == [(path, b"rows")]
    assert path.stat().st_mode & 0o077 == 0


def test_sqlite_is_told_to_flush_the_drives_cache(tmp_path):
    with Database(Settings(data_dir=tmp_path).database).engine.connect() as connection:
        assert connection.exec_driver_sql("PRAGMA fullfsync").scalar() == 1
