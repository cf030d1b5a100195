"""A process's memory, less mapped files: the pool shares those, and the system can drop them."""

import ctypes
import sys
from functools import cache

import psutil


class _RusageInfo(ctypes.Structure):
    """`rusage_info_v0`, from macOS's <sys/resource.h>."""

    _fields_ = (
        ("uuid", ctypes.c_uint8 * 16),
        ("earlier_fields", ctypes.c_uint64 * 7),
        ("phys_footprint", ctypes.c_uint64),
        ("later_fields", ctypes.c_uint64 * 2),
    )


def private_bytes(process: psutil.Process) -> int:
    if sys.platform == "darwin":
        return _footprint(process.pid)
    used = process.memory_info()
    private: int = used.rss - getattr(used, "shared", 0)
    return private


def _footprint(pid: int) -> int:
    """Return macOS's physical footprint. Without root, psutil 7 gives only the resident size."""
    info = _RusageInfo()
    if _libproc().proc_pid_rusage(pid, 0, ctypes.byref(info)):
        raise psutil.NoSuchProcess(pid)
    return int(info.phys_footprint)


@cache
def _libproc() -> ctypes.CDLL:
    return ctypes.CDLL("/usr/lib/libproc.dylib")
