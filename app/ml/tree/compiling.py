"""How kernels are compiled and cached.

Kernels cannot allocate: callers hand them their memory. That lets numba drop its atomic
reference counts, which otherwise cost more than the work in a small node.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_ENGINE_DIGEST = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()[:12]


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    return _cached(function, parallel=False)


def parallel_kernel(function: Function) -> Function:
    """Compile a function whose `prange` loop runs on the process's numba threads."""
    return _cached(function, parallel=True)


def step(function: Function) -> Function:
    """Compile a function into the kernels that call it."""
    registered: Function = register_jitable(forceinline=True, **_OPTIONS)(function)
    return registered


def _cached(function: Function, parallel: bool) -> Function:
    # numba only watches a kernel's own file, so after an upgrade it would run stale copies of
    # steps from other files. It names cache files by qualified name: put the digest there.
    function.__qualname__ += f"_{_ENGINE_DIGEST}"
    compiled: Function = njit(cache=True, nogil=True, parallel=parallel, **_OPTIONS)(function)
    return compiled
